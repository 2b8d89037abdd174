"""A buffer of the most recent part of a growing array."""

import numpy as np

from floorholder.common.arrays import Floats


class RollingBuffer:
    """Retains the last `capacity` entries along `axis`. Indices count from the stream's start."""

    def __init__(self, capacity: int, axis: int = 0) -> None:
        self._capacity, self._axis = capacity, axis
        self._arrays: list[Floats] = []  # empty until the first write, which sets the shape
        self._start = self.end = 0

    def write_entries(self, start: int, entries: Floats) -> None:
        """Replace everything from the index `start` on."""
        retained = [self._slice_axis(array, 0, start - self._start) for array in self._arrays]
        array = np.concatenate([*retained, entries], axis=self._axis)
        self.end = start + entries.shape[self._axis]
        excess = max(self.end - self._start - self._capacity, 0)
        self._arrays, self._start = [self._slice_axis(array, excess, None)], self._start + excess

    def read_entries(self, start: int) -> Floats:
        """A view from the index `start` on, which later writes do not change."""
        if start < self._start:
            raise IndexError(f"start={start} is before the first retained index, {self._start}")
        return self._slice_axis(self._arrays[0], start - self._start, None)

    def _slice_axis(self, array: Floats, start: int, end: int | None) -> Floats:
        return array.swapaxes(0, self._axis)[start:end].swapaxes(0, self._axis)
