"""The number line of a chart."""

import math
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
