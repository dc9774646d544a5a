"""Input pages as a model has read them. Every verb that answers reads its pages here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from idiograph.inference.hands import Hand, hands_of
from idiograph.inference.input_pages import InputPage, Source, cut, decoded
from idiograph.io.raster import Raster
from idiograph.preprocessing.background import BLANK
from idiograph.recognition.model import Model
from idiograph.segmentation.pages import Segmentation
from idiograph.utils.errors import PageError
from idiograph.utils.progress import log
from idiograph.utils.threads import thread_map

TOO_LITTLE = "there is too little writing"


@dataclass(frozen=True, eq=False)
class Page:
    """It keeps no picture, so many fit in memory. One with no hands has a `refusal`, or a few strokes."""

    input_page: InputPage
    source: Source
    hands: Sequence[Hand] = ()
    known_hands: Sequence[Hand] = ()  # if it is said to be one person's: with no marking, and in doubt as one
    refusal: str | None = None
    set_aside: Sequence[str] = ()
    trained_on: bool = False  # known to be so, if only as a copy

    @property
    def name(self) -> str:
        return self.input_page.name

    @property
    def own(self) -> Hand | None:
        return max(self.known_hands, key=lambda hand: hand.signature.points, default=None)

    @property
    def letters(self) -> float:
        return sum(hand.embedding.letters for hand in self.hands)

    def doubt(self, model: Model) -> str | None:
        return model.doubt(self.own.embedding) if self.own else self.refusal or TOO_LITTLE

    def is_fuller_than(self, copy: "Page") -> bool:
        return self.own is not None and self.letters > self.own.matcher.matching.fuller * copy.letters

    def is_near_duplicate_of(self, other: "Page") -> bool:
        if (self.source, self.input_page.region) == (other.source, other.input_page.region):
            return True
        return any(
            a.matcher.repeats(b.matcher)
            for a in self.known_hands
            for b in other.known_hands
            if a is self.own or b is other.own
        )


@dataclass(frozen=True)
class JudgedPage:
    source: Source
    raster: Raster  # the whole page
    segmentation: Segmentation  # of the region


def judged(model: Model, input_page: InputPage) -> JudgedPage:
    """A file of several pages stands for the first that has handwriting, unless its name picks one."""

    def judge(page: InputPage) -> JudgedPage:
        source, raster = decoded(page)
        return JudgedPage(source, raster, model.segment(cut(raster, page.region)))

    if len(pages := input_page.each_page()) == 1:
        return judge(input_page)
    without_hands = None
    for page in pages:
        try:
            found = judge(page)
        except PageError as error:
            if not is_blank(error):
                raise
            continue
        if found.segmentation.hands:
            log.warning(
                f"{input_page.name} has {len(pages)} pages, and only page {page.page} was read. "
                "To pick another, end the file's name with # and its number."
            )
            return found
        without_hands = without_hands or found
    if without_hands is None:
        raise PageError(BLANK)
    return without_hands


def is_blank(page: Page | PageError) -> bool:
    return isinstance(page, PageError) and str(page).endswith(BLANK)


def read_each(model: Model, input_pages: Iterable[InputPage]) -> Iterator[Page | PageError]:
    """Yield each page, or the error that names it."""
    return thread_map(partial(_read, model), input_pages)


def read_all(model: Model, input_pages: Iterable[InputPage]) -> list[Page]:
    pages = []
    for page in read_each(model, input_pages):
        if isinstance(page, PageError):
            raise page
        pages.append(page)
    return pages


def read_documents(
    model: Model, documents: Iterable[tuple[InputPage, bool]]
) -> Iterator[list[Page] | PageError]:
    """Yield each file's pages but the blank ones or, if it comes with False, the one that it stands for."""
    listed = [(given, given.each_page() if is_whole else [given]) for given, is_whole in documents]
    read = read_each(model, (page for _, pages in listed for page in pages))
    for given, pages in listed:
        found = [
            page for page in list(islice(read, len(pages))) if not is_blank(page)
        ]  # a duplex scanner keeps the backs
        if errors := [str(page) for page in found if isinstance(page, PageError)]:
            yield PageError("; ".join(errors))
        else:
            yield [page for page in found if isinstance(page, Page)] or PageError(f"{given.name}: {BLANK}")


def _read(model: Model, input_page: InputPage) -> Page | PageError:
    try:
        page = judged(model, input_page)
        hands, known = hands_of(model, page.segmentation, input_page, page.source.page)
    except PageError as error:
        return PageError(f"{input_page.name}: {error}")
    return Page(input_page, page.source, hands, known, page.segmentation.refusal, page.segmentation.set_aside)
