"""A writer's habits, and the pen movements that they give a word."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from idiograph.synthetic.letters import CAPITAL_FORMS, COMMON_FORMS, FLOURISHES, Letter, spline
from idiograph.synthetic.text import letter_share

SPEEDS = ("slow", "medium", "fast")

_ECCENTRIC_CANDIDATES = "bcdfghklmpsuwy"  # commoner letters would leave no patch plain
_ECCENTRIC_SHARE = 0.085  # of the text: over a quarter of the patches then hold no flourish
_DESCENDING = "gpy"

# Each skill adds to the one before. Even the best imitator keeps their own joins and roundness.
SKILLS = ("proportions", "flourishes", "letter forms")
PROPORTIONS = ("x_height_pixels", "slant", "width", "letter_gap", "word_gap")
COPYING_ERROR = 0.03  # in x-heights; about what haste does to a writer's own letters


class Stroke(NamedTuple):
    points: np.ndarray
    eccentric: bool


@dataclass(frozen=True, eq=False)
class Hand:
    """What stays the same on every page of a writer. Lengths are in x-heights."""

    x_height_pixels: float
    slant: float
    width: float
    roundness: float
    letter_gap: float
    word_gap: float
    letters: dict[str, Letter]
    reluctance_to_join: dict[str, float]  # a letter joins the next once haste exceeds this
    flourishes: dict[str, np.ndarray]
    writes_capitals: bool = False


def make_hand(writer: int, seed: int = 0) -> Hand:
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(writer,)))
    ascender, descender = rng.uniform(0.65, 1.2, 2)
    letters = {
        name: _personalise(forms[rng.integers(len(forms))], ascender, descender, rng)
        for name, forms in COMMON_FORMS.items()
    }
    reluctance = rng.uniform(-1.5, 1.3)
    return Hand(
        x_height_pixels=rng.uniform(31, 40),
        slant=rng.uniform(-0.25, 0.45),
        width=rng.uniform(0.8, 1.25),
        roundness=rng.uniform(0.35, 0.7),
        letter_gap=rng.uniform(0.1, 0.3),
        word_gap=rng.uniform(0.8, 1.5),
        letters=letters,
        reluctance_to_join={name: rng.normal(reluctance, 0.7) for name in letters},
        flourishes=_choose_flourishes(rng),
    )


def _scatter(rng: np.random.Generator, spread: float, count: int) -> np.ndarray:
    return rng.normal(0, spread, 2 * count).view(complex)


def distort(letter: Letter, amount: float, rng: np.random.Generator) -> Letter:
    """Bend by a smooth field, so that corners stay corners and strokes that meet still meet."""
    waves, shifts, phases = _scatter(rng, 2.2, 4), _scatter(rng, amount, 4), rng.uniform(0, 2 * np.pi, 4)
    return [stroke + np.sin((stroke[:, None] * waves).real + phases) @ shifts for stroke in letter]


def _personalise(letter: Letter, ascender: float, descender: float, rng: np.random.Generator) -> Letter:
    zones, personal_zones = [-2, 0, 1, 3], [-2 * descender, 0, 1, 1 + 2 * ascender]
    width, lean, height = rng.normal([1, 0, 1], [0.1, 0.07, 0.06])
    reshaped = [
        width * stroke.real + (lean + 1j * height) * np.interp(stroke.imag, zones, personal_zones)
        for stroke in letter
    ]
    return distort(reshaped, 0.04, rng)


def _choose_flourishes(rng: np.random.Generator) -> dict[str, np.ndarray]:
    flourishes: dict[str, np.ndarray] = {}
    share = 0.0
    for name in rng.permutation(list(_ECCENTRIC_CANDIDATES)).tolist():
        shape = FLOURISHES[rng.choice(list(FLOURISHES))]
        shape = rng.choice([-1, 1]) * shape.real + 1j * shape.imag
        turn = rng.normal(np.pi if name in _DESCENDING else 0, 0.2)
        flourishes[name] = distort([shape * rng.uniform(0.9, 1.1) * np.exp(1j * turn)], 0.04, rng)[0]
        share += letter_share(name)
        if share >= _ECCENTRIC_SHARE:
            break
    return flourishes


def _attach(flourish: np.ndarray, body: np.ndarray, descending: bool) -> np.ndarray:
    """Grow from the letter's tip, or from partway along a long stem, to keep clear of other lines."""
    reach = -body.imag if descending else body.imag
    within_reach = np.where(reach < (0.6 if descending else 1.5), reach, -np.inf)
    return flourish - flourish[0] + body[within_reach.argmax()]


def write_word(hand: Hand, word: str, speed: str, rng: np.random.Generator) -> list[Stroke]:
    """The strokes of `word`, which starts near the origin, in x-heights."""
    haste = SPEEDS.index(speed) / (len(SPEEDS) - 1)
    jitter = 0.016 + 0.016 * haste
    pen_downs: list[np.ndarray] = []
    marks: list[Stroke] = []
    cursor, joined = 0.0, False
    for name in word:
        body, *extras = distort(hand.letters[name], jitter, rng)
        scale = rng.normal(1, 2 * jitter)
        body, *extras = [scale * (hand.width * part.real + 1j * part.imag) for part in (body, *extras)]
        # Tails may pass under their neighbours, so only the middle zone takes up room.
        middle = body.real[(body.imag > -0.3) & (body.imag < 1.3)]
        if hand.writes_capitals:
            middle = np.concatenate([body, *extras]).real
        shift = cursor - middle.min()
        cursor = shift + middle.max() + hand.letter_gap + rng.normal(0, jitter)
        body = body + shift
        marks += [Stroke(spline(extra + shift, hand.roundness), False) for extra in extras]
        if name in hand.flourishes:
            flourish = spline(distort([hand.flourishes[name]], jitter, rng)[0], 0.6)
            marks.append(Stroke(_attach(flourish, spline(body, hand.roundness), name in _DESCENDING), True))
        # No join climbs to the top of a stem or starts from the foot of a tail.
        if joined and body[0].imag < 1.35:
            pen_downs[-1] = _join(pen_downs[-1], body)
        else:
            pen_downs.append(body)
        joined = body[-1].imag > -0.25 and rng.normal(haste, 0.2) > hand.reluctance_to_join[name]

    corner_cutting = 0.8 + 1.9 * haste
    bodies = [
        Stroke(gaussian_filter1d(spline(points, hand.roundness), corner_cutting, mode="nearest"), False)
        for points in pen_downs
    ]
    stretch = 1 + 0.1 * haste
    upright = (hand.slant + 0.14 * haste + rng.normal(0, 0.03) + 1j) * (1 - 0.1 * haste)
    return [
        Stroke(stretch * points.real + upright * points.imag, eccentric)
        for points, eccentric in bodies + marks
    ]


def _join(written: np.ndarray, body: np.ndarray) -> np.ndarray:
    if body[2].real < body[0].real - 0.2:
        # A bowl starts at its top right: the pen goes over it, stops, and comes back the same way.
        return np.concatenate([written, body[[2, 1, 0]], body])
    return np.concatenate([written, body])


def imitating(own: Hand, victim: Hand, skill: str, rng: np.random.Generator) -> Hand:
    level = SKILLS.index(skill)
    habits = {name: getattr(victim, name) for name in PROPORTIONS}
    if level >= 1:
        shapes = victim.flourishes.items()
        habits["flourishes"] = {name: distort([shape], COPYING_ERROR, rng)[0] for name, shape in shapes}
    if level >= 2:
        habits["letters"] = {name: distort(form, COPYING_ERROR, rng) for name, form in victim.letters.items()}
    return replace(own, **habits)


def disguised(own: Hand) -> Hand:
    """Lean the other way, change the width and drop the flourishes, which is what a writer can see."""
    slant, width = (-0.25 if own.slant > 0.1 else 0.45), (0.8 if own.width > 1 else 1.25)
    return replace(own, slant=slant, width=width, flourishes={})


def in_capitals(own: Hand, rng: np.random.Generator) -> Hand:
    """Write block capitals, with the same slant and size."""
    letters = {
        name: distort([size * stroke for stroke in forms[rng.integers(len(forms))]], 0.04, rng)
        for (name, forms), size in zip(CAPITAL_FORMS.items(), rng.normal(0.9, 0.06, 26), strict=True)
    }
    reluctance = dict.fromkeys(letters, np.inf)
    return replace(own, letters=letters, reluctance_to_join=reluctance, flourishes={}, writes_capitals=True)
