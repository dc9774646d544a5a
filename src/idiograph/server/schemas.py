"""What is sent and what comes back, as OpenAPI describes it."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from idiograph.recognition.identifier import TOP

MOST_FILES = 32


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt `region` must not pass for the whole page

    number: int | None = Field(None, ge=1, description="The questioned page's number in a file of several.")
    region: str | None = Field(
        None,
        pattern=r"^ *[0-9]{1,9}([, ]+[0-9]{1,9}){3} *$",
        description="Read only this part of the questioned page: X,Y,WIDTH,HEIGHT in pixels.",
    )
    report: bool = Field(False, description="Also return the report.")


class IdentifyForm(Question):
    page: UploadFile = Field(description="The questioned scan.")
    top: int = Field(TOP, ge=1, le=1000, description="How many candidates to list.")
    among: Literal["gallery", "model"] | None = Field(
        None, description="Whose writers to rank. By default the gallery's, if the server has one."
    )


class VerifyForm(Question):
    questioned: UploadFile = Field(description="The questioned scan.")
    known: list[UploadFile] = Field(min_length=1, description="Scans by one writer.")


class EnrollForm(BaseModel):
    model_config = ConfigDict(extra="forbid")

    writer: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\P{Cc}{1,200}$")]
    pages: list[UploadFile] = Field(min_length=1, description="Scans by that writer. The gallery keeps them.")
    keep_similar: bool = Field(False, description="Take pages that look like copies of others.")
    keep_names: bool = Field(False, description="Take a name that is nearly another's as a different person.")


class Reply(BaseModel):
    model_config = ConfigDict(extra="allow")

    version: int | None = Field(description="Of the model that answered; null if it came from a folder.")


class Finding(Reply):
    verdict: str
    reason: str | None = Field(None, description="Why nothing can be concluded.")
    hands: int | None = Field(None, description="How many wrote the questioned page, if more than one did.")
    hand: int | None = Field(None, description="Which of them the answer is about. `by_hand` has them all.")
    report: str | None = Field(None, description="A self-contained HTML page.")


class Candidate(BaseModel):
    writer: str
    score: float


class Identified(Finding):
    page: str
    writer: str | None
    candidates: list[Candidate]
    left_out: list[str] = Field([], description="Writers whose withdrawn pages were not searched.")


class Verified(Finding):
    a: str
    b: str
    same: bool
    score: float
    log10_lr: float = Field(description="It assumes natural writing, not forgery or disguise.")
    verbal: str
    disagreeing: list[str] = Field([], description="Known pages that were not pooled with the others.")
    calibrated: bool


class Counts(BaseModel):
    pages: int
    writers: int


class Enrolled(Reply, Counts):
    new_pages: int


class Status(Reply):
    following: bool = Field(description="Whether the alias and withdrawals could be checked just now.")
    model: Counts
    gallery: Counts | None
    upload_mb: int
    most_files: int


class Failure(BaseModel):
    error: str
