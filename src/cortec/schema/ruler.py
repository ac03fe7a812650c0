"""The values that a number may take, numbered by whole *ticks*.

A tick is one unit of the last decimal place, one day or one second. With a step it is that step,
and in a packed integer such as 202312 it is one month. So whatever is drawn on ticks is possible.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

PACKINGS = {"%Y%m": ((12, 1),), "%H%M": ((60, 0),), "%H%M%S": ((60, 0), (60, 0))}
"""For each field of two digits, from the right: how many values it has, and the first of them."""

_DECIMAL = tuple(digit * 10**power for power in range(16) for digit in (1, 5))
_CLOCK = (1, 5, 30, 60, 300, 900, 1_800, 3_600, 43_200, 86_400, 604_800)
_MOST_PACKED = 10**9

Numbers = NDArray[np.float64]
_Ticks = TypeVar("_Ticks", int, NDArray[np.int64])


@dataclass(frozen=True)
class Ruler:
    places: int
    step: int = 1
    """In units of the last decimal place."""
    packing: str | None = None
    clock: bool = False

    @property
    def round_steps(self) -> tuple[int, ...]:
        """In ticks, the steps that people round to."""
        steps = tuple(s * 10**self.places for s in _CLOCK) if self.clock else _DECIMAL
        return (1, *(s // self.step for s in steps if s > self.step and not s % self.step))

    def units(self, ticks: _Ticks) -> _Ticks:
        """The values at these ticks, in units of the last decimal place."""
        rest, packed, worth = ticks * self.step, ticks * 0, 1
        for size, first in PACKINGS.get(self.packing or "", ()):
            rest, packed, worth = rest // size, packed + (rest % size + first) * worth, worth * 100
        return packed + rest * worth

    def value(self, tick: int) -> Decimal:
        return Decimal(self.units(tick)).scaleb(-self.places)

    def tick_from(self, number: float) -> int:
        """The lowest tick whose value is not under `number`."""
        return self._from_units(math.ceil(Decimal(repr(number)).scaleb(self.places)))

    def tick_to(self, number: float) -> int:
        """The highest tick whose value is not over `number`."""
        return self._from_units(math.floor(Decimal(repr(number)).scaleb(self.places)) + 1) - 1

    def numbers(self, ticks: NDArray[np.int64]) -> Numbers:
        """The double nearest to each tick's value, which prints short and reads back as it."""
        units = self.units(ticks)
        if 0 <= self.places <= 22:  # a double holds these powers of ten exactly
            return units / 10.0**self.places
        return np.strings.add(units.astype(str), f"e{-self.places}").astype(np.float64)

    def ticks_to(self, numbers: Numbers) -> NDArray[np.int64]:
        """As `tick_to`, for many numbers. NaN counts as zero."""
        far = 10.0 ** (18 - self.places)
        numbers = np.nan_to_num(numbers).clip(-far, far)
        if self.packing:
            distinct, places = np.unique(numbers, return_inverse=True)
            return np.array([*map(self.tick_to, distinct.tolist())], np.int64)[places]
        nearest = np.rint(numbers * 10.0**self.places / self.step).astype(np.int64)
        return nearest - (self.numbers(nearest) > numbers)

    def ticks_from(self, numbers: Numbers) -> NDArray[np.int64]:
        ticks = self.ticks_to(numbers)
        return ticks + (self.numbers(ticks) < numbers)

    def holds(self, numbers: NDArray[Any]) -> NDArray[np.bool_]:
        """Which numbers keep to the step or the packing."""
        steps = numbers * 10.0**self.places / self.step
        fits = np.abs(steps - np.rint(steps)) < 1e-4
        for place, (size, first) in enumerate(PACKINGS.get(self.packing or "", ())):
            fits &= np.isin(numbers // 100**place % 100, range(first, first + size))
        return np.asarray(fits)

    def _from_units(self, units: int) -> int:
        if self.packing is None:
            return -(-units // self.step)
        return bisect_left(range(_MOST_PACKED), units, key=lambda tick: self.units(tick))


def tidied(numbers: NDArray[np.float64], sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Results of arithmetic on numbers of these sizes, without the error in their last digits."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** (13 - np.floor(np.log10(np.abs(sizes))))
        return np.where((scale >= 1) & (scale <= 1e22), np.rint(numbers * scale) / scale, numbers)
