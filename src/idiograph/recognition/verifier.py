"""Writer verification (WV): what every verifier does, and adaptive score normalisation for any vectors."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch.nn import functional

from idiograph.nn.metric_losses import views_by_writer
from idiograph.nn.saved_module import SavedModule


class Verifier(Protocol):
    def compare(self, a: torch.Tensor, b: torch.Tensor) -> np.ndarray:
        """Return a score with a row for each of `a` and a column for each of `b`. Higher is more alike."""

    def joined(self, vectors: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        """Return several pages by one hand as one, each counting by its amount of writing."""

    def is_out_of_distribution(self, vector: torch.Tensor) -> bool:
        """Whether a page is unlike all that the model has met."""

    def attainable(self, page: torch.Tensor, known: torch.Tensor) -> float:
        """Return about the classifier's response to the page, were it by the known pages' writer."""


@dataclass(frozen=True)
class Normalising:
    cohort_share: float = 0.25  # the nearest, which a page is held against
    fewest_neighbours: int = 10
    most_neighbours: int = 60
    least_spread: float = 0.025
    least_cosine: float = 0  # with the nearest of the cohort; below it, a page is out of distribution


NORMALISING = Normalising()


class ASNorm(SavedModule):
    """Cosines are normalised against training writers, since in a common style any two pages look alike."""

    name = "verifier"
    cohort: torch.Tensor

    def __init__(self, dimensions: int, cohort_size: int) -> None:
        super().__init__(dimensions=dimensions, cohort_size=cohort_size)
        self.normalising = NORMALISING
        self.register_buffer("cohort", torch.zeros(cohort_size, dimensions))

    def compare(self, a: torch.Tensor, b: torch.Tensor) -> np.ndarray:
        """Return how many deviations closer two pages are than each is to its nearest in the cohort."""
        a, b, cohort, normalising = a.to(self.cohort), b.to(self.cohort), self.cohort, self.normalising
        bounds = normalising.fewest_neighbours, normalising.most_neighbours
        neighbours = min(len(cohort), int(np.clip(len(cohort) * normalising.cohort_share, *bounds)) + 1)

        def standardised(pages: torch.Tensor, cosines: torch.Tensor) -> torch.Tensor:
            # The very nearest may be the page's own writer, but a cohort of one has no other.
            rivals = (pages @ cohort.T).topk(neighbours).values[:, min(1, neighbours - 1) :]
            spread = (rivals.var(1, correction=0) + normalising.least_spread**2).sqrt()
            return (cosines - rivals.mean(1, keepdim=True)) / spread[:, None]

        cosines = a @ b.T
        return ((standardised(a, cosines) + standardised(b, cosines.T).T) / 2).cpu().numpy()

    def joined(self, vectors: torch.Tensor, amounts: torch.Tensor) -> torch.Tensor:
        return functional.normalize(amounts @ vectors.float(), dim=0)

    def is_out_of_distribution(self, vector: torch.Tensor) -> bool:
        return bool((self.cohort @ vector.to(self.cohort)).max() < self.normalising.least_cosine)

    def attainable(self, page: torch.Tensor, known: torch.Tensor) -> float:
        return 1


MAX_COHORT = 1000


def untrained_verifier(vectors: torch.Tensor, writers: np.ndarray) -> ASNorm:
    """Return one with these writers as its cohort or, of too many, a random sample."""
    views = views_by_writer(writers)
    drawn = np.sort(np.random.default_rng(0).permutation(len(views))[:MAX_COHORT])
    means = [vectors[views[writer]].mean(0) for writer in drawn]
    verifier = ASNorm(vectors.shape[1], len(means))
    verifier.cohort.copy_(functional.normalize(torch.stack(means)))
    return verifier
