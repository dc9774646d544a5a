"""Ink as stretches along its rows, and as the connected components that those make up."""

import numpy as np


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, start and end of each stretch of ink along the rows."""
    edges = np.empty((len(mask), mask.shape[1] + 1), bool)
    edges[:, :1], edges[:, -1:] = mask[:, :1], mask[:, -1:]
    np.not_equal(mask[:, 1:], mask[:, :-1], out=edges[:, 1:-1])
    row, edge = np.divmod(np.flatnonzero(edges), edges.shape[1])
    return row[::2], edge[::2], edge[1::2]


def pixels_of(row: np.ndarray, start: np.ndarray, width: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows and columns of all the pixels of some runs."""
    return np.repeat(row, width), np.arange(width.sum()) + np.repeat(start - width.cumsum() + width, width)


class Components:
    """Found and measured on the ink's runs alone, which is several times quicker than OpenCV's way."""

    def __init__(self, mask: np.ndarray) -> None:
        self.mask, (self.rows, self.starts, self.ends) = mask, runs(mask)
        self.widths, self._pitch = self.ends - self.starts, mask.shape[1] + 1
        self._places = self.rows * self._pitch + self.starts
        first = _first_runs(self._places, self._places + self.widths, self._pitch)
        is_first = first == np.arange(len(first))
        self.count, self._of_run = int(is_first.sum()), (is_first.cumsum() - 1)[first]
        self.areas = np.bincount(self._of_run, self.widths, self.count).astype(int)

    def boxes(self) -> np.ndarray:
        start, end = np.full((2, self.count), max(self.mask.shape)), np.zeros((2, self.count), int)
        for axis, (first, past) in enumerate([(self.starts, self.ends), (self.rows, self.rows + 1)]):
            np.minimum.at(start[axis], self._of_run, first)
            np.maximum.at(end[axis], self._of_run, past)
        return np.vstack([start, end - start]).T

    def means(self, values: np.ndarray) -> np.ndarray:
        """Return each component's mean of values that are given for its runs."""
        return np.bincount(self._of_run, values * self.widths, self.count) / self.areas

    def touching(self, other: np.ndarray) -> np.ndarray:
        """Return whether each component has a pixel in another mask."""
        _, pixels = pixels_of(self.rows, self._places - self.rows, self.widths)
        return np.bincount(np.repeat(self._of_run, self.widths), other.ravel()[pixels], self.count) > 0

    def at(self, points: np.ndarray) -> np.ndarray:
        """Return the component under each inked point (x, y)."""
        return self._of_run[
            np.searchsorted(self._places, points[:, 1] * self._pitch + points[:, 0], "right") - 1
        ]

    def only(self, kept: np.ndarray) -> np.ndarray:
        mask, dropped = self.mask.copy(), ~kept[self._of_run]
        mask[pixels_of(self.rows[dropped], self.starts[dropped], self.widths[dropped])] = False
        return mask


def _first_runs(starts: np.ndarray, ends: np.ndarray, pitch: int) -> np.ndarray:
    """Return the first run of each run's component, given their places in reading order."""
    # The runs of the row above that touch a run, if only at a corner, are consecutive.
    above = np.searchsorted(ends, starts - pitch)
    touched = np.searchsorted(starts, ends - pitch, "right") - above
    first, joining = np.where(touched > 0, above, np.arange(len(starts))), np.flatnonzero(touched > 1)
    links = np.stack(pixels_of(joining, above[joining] + 1, touched[joining] - 1))
    while True:
        while not np.array_equal(further := first[first], first):
            first = further
        links = first[links]
        if not (links := links[:, links[0] != links[1]]).size:
            return first
        np.minimum.at(first, links.max(0), links.min(0))
