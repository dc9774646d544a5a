"""The verifier's threshold and likelihood ratio, fixed on pairs by writers that no test asks about."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from idiograph.nn.saved_module import SavedModule
from idiograph.preprocessing.near_duplicates import MATCHING
from idiograph.recognition.features import Embedding
from idiograph.recognition.pairs import Pairs


@dataclass(frozen=True)
class Deciding:
    fewest_letters: float = 40  # about a line
    # A candidate is named if their response, less a share of the runner-up's, stands out.
    runner_up_share: float = 0.5
    stands_out: float = 0.31  # of the response that the writer's own page would get
    # As log10 of the ratio.
    one_hand: float = 0.7  # from which a page's hands, if they differ only a little, are taken for one
    two_hands: float = -1  # below which the hands of two pages disagree
    marking: float = 1  # from which an answer is about red marking, and not about the writing under it
    main_hand: float = 0.6  # of the known writing, from which one hand is taken to be the known writer's


DECIDING = Deciding()


@dataclass(frozen=True)
class Finding:
    score: float
    log10_lr: float  # 0 when inconclusive
    same: bool  # False when inconclusive
    inconclusive: str | None = None  # the reason


class Calibration(SavedModule):
    """log10 LR = slope * (score - threshold), held within what so few writers can support."""

    name = "calibration"

    def __init__(
        self,
        threshold: float,
        slope: float = 0,
        lowest: float = 0,
        highest: float = 0,
        writers: int = 0,
        tippett: dict[str, list[float]] | None = None,
    ) -> None:
        """`tippett` holds the percentiles 0 to 100 of log10 LR, for the `same` and `different` pairs."""
        bounds = {"lowest": lowest, "highest": highest}
        super().__init__(threshold=threshold, slope=slope, **bounds, writers=writers, tippett=tippett)
        self.threshold, self.slope, self.lowest, self.highest = threshold, slope, lowest, highest
        self.writers, self.tippett = writers, tippett
        self.deciding, self.matching = DECIDING, MATCHING  # near-duplicates get no ratio

    @property
    def calibrated(self) -> bool:
        return self.slope > 0

    def log10_lr(self, score: float) -> float:
        return float(self.log10_lrs(score)) + 0.0

    def log10_lrs(self, scores: np.ndarray | float) -> np.ndarray:
        return np.clip(self.slope * (scores - self.threshold), self.lowest, self.highest)

    def doubt(self, page: Embedding) -> str | None:
        """Return why nothing can be concluded from a page, if so."""
        return "there is too little writing" if page.letters < self.deciding.fewest_letters else None

    def finding(self, score: float, a: Embedding, b: Embedding) -> Finding:
        if reason := self.doubt(a) or self.doubt(b):
            return Finding(score, 0.0, False, reason)
        return Finding(score, self.log10_lr(score), score >= self.threshold)


FEWEST_WRITERS = 2
# AS-norm scores part near here on real pages. It counts as much as so many calibration writers.
USUAL_THRESHOLD, USUAL_WRITERS = 2.5, 4
UNCALIBRATED_FALSE_POSITIVES = 0.02


def calibrate(
    scores: np.ndarray,
    pairs: Pairs,
    usual_threshold: float = USUAL_THRESHOLD,
    least_threshold: float = -np.inf,
    usual_writers: int = USUAL_WRITERS,
) -> Calibration:
    """Fit a logistic curve with both kinds of pair weighing the same, so that its odds are the ratio.

    With too few writers the ratio is always 1, and the threshold rests on different writers alone.
    """
    from sklearn.linear_model import LogisticRegression  # slow to import, and answering never needs it

    same = pairs.same
    if min(pairs.repeated_writers, pairs.compared_writers) >= FEWEST_WRITERS:
        weights = pairs.weights / np.where(same, pairs.weights[same].sum(), pairs.weights[~same].sum())
        # The penalty keeps the curve finite when the two kinds don't overlap, and fades as writers are added.
        curve = LogisticRegression(C=2 * pairs.repeated_writers, tol=1e-8).fit(scores[:, None], same, weights)
        if (slope := float(curve.coef_[0, 0])) > 0:
            # Two or three writers who happen to be very unlike would put the threshold far too low.
            thresholds = -float(curve.intercept_[0]) / slope, usual_threshold
            fitted = Calibration(
                threshold=max(
                    least_threshold,
                    float(np.average(thresholds, weights=[pairs.compared_writers - 1, usual_writers])),
                ),
                slope=slope / np.log(10),
                lowest=-np.log10(1 + pairs.repeated_writers),
                highest=np.log10(1 + pairs.compared_writers),
                writers=pairs.compared_writers,
            )
            tippett = {
                kind: list(
                    map(
                        fitted.log10_lr,
                        np.percentile(scores[rows], range(101), weights=weights[rows], method="inverted_cdf"),
                    )
                )
                for kind, rows in (("same", same), ("different", ~same))
            }
            settings: dict[str, Any] = fitted.settings | {"tippett": tippett}
            return Calibration(**settings)
    impostors = np.quantile(scores[~same], 1 - UNCALIBRATED_FALSE_POSITIVES) if (~same).any() else -1
    return Calibration(max(usual_threshold, float(impostors)))


def baseline_threshold(scores: np.ndarray, pairs: Pairs) -> float | None:
    """Return the threshold for scores on any scale, or None if the pairs can't give one.

    The curve's penalty suits scores of about unit spread, and no threshold is usual for them.
    """
    if not len(scores) or not (spread := float(scores.std())) > 0:
        return None
    centre = float(scores.mean())
    fitted = calibrate((scores - centre) / spread, pairs, usual_writers=0)
    return centre + spread * fitted.threshold if fitted.calibrated else None
