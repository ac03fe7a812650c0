"""The number line of a chart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

Unit = Literal["count", "share", "number"]
"""Counts get whole ticks, and shares are shown as percentages."""

LENGTH = 1000
"""A chart is drawn this many units long, and the browser stretches it to fit."""

_MOST_STEPS = 5


@dataclass(frozen=True)
class Tick:
    place: int
    text: str


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    unit: Unit

    @classmethod
    def around(cls, values: list[float], unit: Unit) -> Self:
        """The shortest line that holds zero and every value that is a number."""
        finite = [0.0, *filter(math.isfinite, values)]
        low, high = min(finite), max(finite)
        return cls(low, high if high > low else 1.0, unit)

    @classmethod
    def spanning(cls, values: Sequence[float], unit: Unit, margin: float) -> Self:
        """From the least value to the greatest, and a part of that length more at each end."""
        low, high = min(values), max(values)
        more = margin * (max(high - low, 1e-4 * abs(high)) or 1.0)
        return cls(low - more, high + more, unit)

    def place(self, value: float) -> int:
        return round((value - self.low) / (self.high - self.low) * LENGTH)

    @property
    def ticks(self) -> list[Tick]:
        least = (self.high - self.low) / _MOST_STEPS
        if self.unit == "count":
            least = max(least, 1)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(times * power for times in (1, 2, 5, 10) if times * power >= least)
        steps = range(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1)
        return [Tick(self.place(n * step), self._spell(n * step)) for n in steps]

    def _spell(self, value: float) -> str:
        if self.unit == "share":
            return f"{100 * value:g}%"
        # Longer numbers would run into each other on a phone.
        for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k")):
            if self.high - self.low >= 5 * size and value:
                return f"{value / size:g}{suffix}"
        return f"{value:,g}"


class LogScale(Scale):
    """For ratios, so that a half and a double lie equally far from one."""

    @classmethod
    def spanning(cls, values: Sequence[float], unit: Unit, margin: float) -> Self:
        logs = Scale.spanning([_log(value) for value in values], unit, margin)
        return cls(10**logs.low, 10**logs.high, unit)

    def place(self, value: float) -> int:
        return Scale(math.log10(self.low), math.log10(self.high), self.unit).place(_log(value))

    @property
    def ticks(self) -> list[Tick]:
        if self.high < 5 * self.low:
            return super().ticks
        low, high = math.log10(self.low), math.log10(self.high)
        stride, times = math.ceil((high - low) / _MOST_STEPS), (1, 2, 5) if high - low < 2 else (1,)
        powers = range(math.floor(low / stride) * stride, math.ceil(high) + 1, stride)
        values = (own * 10.0**power for power in powers for own in times)
        return [Tick(self.place(v), f"{v:,g}") for v in values if self.low <= v <= self.high]


def _log(ratio: float) -> float:
    """A ratio may have run to zero or overflowed, and is then drawn at a far end."""
    return math.log10(min(max(ratio, 1e-100), 1e100))
