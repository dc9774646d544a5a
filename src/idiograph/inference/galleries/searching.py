"""`identify` among a gallery's writers or the model's own, as the Python API and the server both do it."""

from collections.abc import Iterable
from functools import partial

from idiograph.inference import answers, report
from idiograph.inference.galleries.gallery import Gallery
from idiograph.inference.input_pages import InputPage
from idiograph.inference.weighing import Answer
from idiograph.io.scans import Scan
from idiograph.recognition.model import Model


def search(
    model: Model, scans: Iterable[Scan | InputPage], gallery: Gallery | None, top: int, with_report: bool
) -> tuple[Iterable[Answer], str | None]:
    known, left_out = (gallery.identifier(model), gallery.left_out(model)) if gallery else (None, [])
    html: str | None = None
    found: Iterable[Answer]
    if with_report:
        scans_of = partial(gallery.input_pages, model=model) if gallery else None
        found, html = report.identify_with_report(model, scans, known, scans_of, top, left_out)
    else:
        found = answers.identify(model, scans, known, top)
    # A gallery's `w1` may be another person than the `w1` who was withdrawn.
    return (answer | ({"left_out": left_out} if left_out else {}) for answer in found), html
