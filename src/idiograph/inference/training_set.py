"""What a model was trained on, and which of its gallery's scans are at hand."""

from collections.abc import Sequence

from idiograph.datasets.withdrawals import writer_id
from idiograph.inference.input_pages import InputPage
from idiograph.inference.pages import Page, read_each
from idiograph.io import dataset
from idiograph.recognition.model import Model
from idiograph.utils.errors import IdiographError
from idiograph.workspace.folder import Workspace

TRAINED_ON = "{} was in the model's training data, but the ratio is calibrated for writers who were not."
LEFT_OUT = "Pages by {} are left out, because those pages or a writer of that name were withdrawn."


def scans_of_writer(model: Model, writer: str) -> list[InputPage]:
    """A model's own gallery holds only vectors, so these come from the workspace that it was loaded in."""
    gallery = zip(model.identifier.pages, model.identifier.page_writers, strict=True)
    return _at_hand(model, [page for page, author in gallery if author == writer])


def trained_on_writer(model: Model, writer: str) -> bool:
    return writer_id(writer) in _fitted_on(model, "writers")


def trained_on_page(model: Model, page: Page) -> bool:
    return page.trained_on or page.source.page_id in _fitted_on(model, "pages")


def trained_on_copy(model: Model, page: Page) -> bool:
    """Whether the gallery's nearest page was trained on and, as far as its scan is at hand, is this sheet."""
    if not page.own or not model.identifier.pages:
        return False
    nearest = model.identifier.nearest_page(page.own.embedding.vector)
    originals = _at_hand(model, [nearest]) if nearest in _fitted_on(model, "pages") else []
    return any(
        isinstance(other, Page) and page.is_near_duplicate_of(other) for other in read_each(model, originals)
    )


def _fitted_on(model: Model, kind: str) -> Sequence[str]:
    return model.card["fitted_on"][kind]


def _at_hand(model: Model, ids: Sequence[str]) -> list[InputPage]:
    if model.workspace is None:
        return []
    data = Workspace(model.workspace).data
    try:
        pages = dataset.read_pages(data)
    except IdiographError:  # the data was never pulled
        return []
    wanted = pages[pages["page"].isin(ids)]
    files = zip((data / dataset.SCANS / file for file in wanted["file"]), wanted["name"], strict=True)
    return [InputPage(file, name) for file, name in files if file.is_file()]
