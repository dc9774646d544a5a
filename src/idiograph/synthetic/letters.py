"""Letter shapes as pen strokes through control points.

A point is a complex number in x-heights: x is real, and y is imaginary and runs up from the baseline.
"""

import numpy as np

Letter = list[np.ndarray]  # the stroke that can join its neighbours, then any dots and bars

# "x,y" in tenths of an x-height; "!" marks a corner, ";" lifts the pen, "|" starts another common form.
_BOWL = "7,9 4,10 1,7 0,3 2,0 5,3"
_LOOP = "0,4 3,11 4,17 3,20 1,17 1,8"
_SHAPES = {
    "a": f"{_BOWL} 7,9! 7,3 8,0 10,2",
    "b": f"1,20 1,10 0,0! 2,7 5,10 7,6 6,1 3,0 1,1 | {_LOOP} 1,2 4,0 7,3 7,8 5,9 6,7 9,7",
    "c": "6,8 5,10 2,9 0,5 1,1 4,0 7,2",
    "d": f"{_BOWL} 7,10 8,20! 7,9 7,2 9,0 10,2 | {_BOWL} 7,10 9,17 8,20 6,17 7,4 8,0 10,2",
    "e": "0,4 4,5 6,8 4,10 1,8 0,4 2,0 5,0 7,2",
    "f": f"7,18 5,20 3,17 2,8 2,-4; -1,9 3,9 7,10 | {_LOOP} 1,-4 2,-9 4,-6 4,-1 1,3! 6,4",
    "g": f"{_BOWL} 7,9! 7,0 6,-7 3,-10 1,-7 4,-2 9,2 | {_BOWL} 7,9! 7,0 6,-7 3,-9 0,-7",
    "h": f"1,20 1,10 0,0! 2,7 5,10 7,7 7,2 8,0 10,2 | {_LOOP} 1,0! 3,7 6,10 8,7 8,2 9,0 11,2",
    "i": "1,10! 0,4 1,0 4,2; 1,15 2,16",
    "j": "2,10! 2,0 1,-7 -1,-10 -3,-7 0,-2 5,2; 2,15 3,16",
    "k": f"1,20 1,10 0,0! 1,5 6,11! 2,6! 5,1 8,1 | {_LOOP} 1,0! 2,7 6,10 7,7 3,5! 6,1 9,1",
    "l": f"1,20 1,11 0,3 2,0 4,2 | {_LOOP} 1,3 3,0 6,2",
    "m": "0,10! 1,5 0,0! 2,7 4,10 6,7 6,0! 7,7 10,10 12,7 12,2 13,0 15,2",
    "n": "0,10! 1,5 0,0! 2,7 5,10 7,7 7,2 8,0 10,2 | 0,8 1,10 2,7 2,0! 4,7 7,10 8,6 8,1 11,2",
    "o": "5,10 2,9 0,5 1,1 4,0 7,3 7,8 4,10 5,8 9,8 | 4,10 1,8 0,3 3,0 6,2 7,7 4,10",
    "p": "1,10! 1,0 0,-9! 1,2 2,8 5,10 8,7 6,2 2,1 | 1,10! 1,0 0,-9! 1,3 4,9 7,9 7,4 3,0! 6,0 10,2",
    "q": f"{_BOWL} 7,9! 7,0 6,-9! 10,-5",
    "r": "0,10! 1,5 1,0! 2,7 4,10 7,9 | 0,4 2,11! 3,9 6,9! 6,3 7,0 9,2",
    "s": "6,9 4,10 1,8 2,6 5,4 5,1 2,0 0,1 | 0,4 3,11! 5,6 6,2 4,0 1,1! 4,0 8,2",
    "t": "2,17 2,9 1,3 3,0 6,2; -1,10 3,11 7,11",
    "u": "1,10! 0,4 2,0 5,3 7,10! 7,3 8,0 10,2",
    "v": "0,10 2,5 3,0! 6,6 7,10",
    "w": "0,10! 0,4 2,0 4,3 5,8! 6,2 8,0 11,4 11,10 | 0,10 2,0! 5,8! 8,0! 11,10",
    "x": "0,10 3,5 6,0 8,1; 7,10 3,5 0,0",
    "y": "1,10! 0,4 2,0 5,3 7,10! 7,0 6,-7 3,-10 1,-7 4,-2 9,2 | 0,10 2,4 4,1! 8,10! 4,0 1,-7 -1,-8",
    "z": "0,9 3,10 7,10! 0,0! 4,1 8,0",
}

_RING = "6,15 2,13 0,7 2,1 6,0 10,4 10,11 6,15"
_CAPITALS = {
    "a": "0,0 5,15! 10,0; 2,5 9,6 | 0,0 2,10 5,15 8,10 9,0; 0,6 9,7",
    "b": "0,0 1,15! 6,14 7,11 3,8! 8,6 8,2 1,0",
    "c": "9,13 6,15 2,13 0,7 2,1 6,0 10,3",
    "d": "1,15 1,0; -1,15 6,13 9,7 6,2 0,0",
    "e": "8,15 1,15! 0,0! 8,0; 1,8 7,8 | 8,14 4,15 1,12 5,8! 0,4 3,0 9,1 | 9,15 3,14 0,7 2,1 9,0; 0,7 7,8",
    "f": "0,0 1,15! 9,15; 0,8 7,8",
    "g": "9,14 5,15 1,11 0,5 4,0 9,2 9,7! 5,7",
    "h": "1,15 0,0; 9,15 8,0; 0,7 9,8",
    "i": "1,15 1,0 | 4,15 4,0; 0,15 8,15; 0,0 8,0",
    "j": "7,15 7,4 4,0 0,3; 2,15 11,15",
    "k": "1,15 0,0; 8,15 1,7! 9,0",
    "l": "1,15 0,0! 8,0",
    "m": "0,0 2,15! 6,5! 11,15! 12,0",
    "n": "0,0 1,15! 8,0! 10,15",
    "o": _RING,
    "p": "0,0 1,15! 7,14 8,10 5,7 1,6",
    "q": f"{_RING}; 6,4 11,-1",
    "r": "0,0 1,15! 7,14 7,10 1,7! 9,0",
    "s": "8,14 4,15 1,12 4,8 8,4 5,0 0,2",
    "t": "5,15 5,0; 0,15 10,15",
    "u": "0,15 0,5 4,0 8,4 9,15 | 0,15 0,4 3,0 7,4 9,15! 9,0",
    "v": "0,15 4,0! 10,15",
    "w": "0,15 3,0! 7,10! 10,0! 14,15",
    "x": "0,15 9,0; 9,15 0,0",
    "y": "0,15 4,8! 9,15; 4,8 4,0 | 10,15 2,0; 0,15 5,7",
    "z": "0,15 9,15! 0,0! 9,0",
}

# Each starts at the origin and grows upwards, from the point of the letter that carries it.
_FLOURISHES = {
    "spiral": "0,0 6,3 8,9 3,14 -4,13 -6,7 -2,3 3,5 4,9 0,11 -2,8 0,7",
    "zigzag": "0,0 -8,3! -6,13! -3,3! 0,14! 3,4! 6,14! 9,4! 12,13",
    "hook": "0,0 2,7 9,12 18,11 20,6 15,5 6,12 -4,14 -10,11 -8,7 -5,9",
    "doubled": "0,0 -9,4! 0,6 12,7! 0,9 -9,8! 0,12 12,13! 0,15 -8,13",
    "triangle": "0,0 -9,14! 10,14! 0,0! -3,10! 4,10! 0,0",
    "coil": "0,0 -4,5 -4,12 -7,12 -7,6 -2,4 2,9 1,14 -2,11 1,5 6,6 8,12 5,14 5,8 11,5",
}


def _parse_stroke(text: str) -> np.ndarray:
    points: list[complex] = []
    for token in text.split():
        x, y = token.rstrip("!").split(",")
        # A spline stops at a repeated point, which leaves a corner.
        points += [complex(int(x), int(y)) / 10] * (2 if token.endswith("!") else 1)
    return np.array(points)


def _parse_forms(shapes: dict[str, str]) -> dict[str, list[Letter]]:
    return {
        name: [[_parse_stroke(stroke) for stroke in form.split(";")] for form in forms.split("|")]
        for name, forms in shapes.items()
    }


COMMON_FORMS, CAPITAL_FORMS = _parse_forms(_SHAPES), _parse_forms(_CAPITALS)
FLOURISHES = {kind: _parse_stroke(text) for kind, text in _FLOURISHES.items()}


def spline(points: np.ndarray, roundness: float, samples_per_span: int = 6) -> np.ndarray:
    """Cardinal spline through `points`: a polygon at roundness 0, Catmull-Rom at 0.5."""
    padded = np.concatenate([points[:1], points, points[-1:]])
    tangents = roundness * (padded[2:] - padded[:-2])
    repeated = padded[1:] == padded[:-1]
    tangents[repeated[1:] | repeated[:-1]] = 0
    t = np.arange(samples_per_span)[:, None] / samples_per_span
    spans = points[:-1] + t * t * (3 - 2 * t) * np.diff(points)
    spans += t * (1 - t) * ((1 - t) * tangents[:-1] - t * tangents[1:])
    return np.append(spans.T, points[-1])
