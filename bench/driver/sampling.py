"""Taking turns at a measurement, so that a slow spell of the host's falls on everyone alike."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from targets import Failure


@dataclass
class Samples:
    values: list[float] = field(default_factory=list)
    failure: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def spread(self) -> float:
        """Half the range, as a share of the median."""
        return (max(self.values) - min(self.values)) / 2 / (self.median or 1)


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def show_progress(text: str) -> None:
    """One line that overwrites itself, if a person is watching. No text clears it."""
    if sys.stderr.isatty():
        print(f"\r\x1b[K{printable(text)[:79]}", end="", file=sys.stderr, flush=True)


def sample(title: str, measures: Mapping[str, Callable[[], float]],
           repeats: int) -> dict[str, Samples]:
    """Gives Samples for each of `measures`, by the same key. One that fails is not tried again."""
    results = {key: Samples() for key in measures}
    order = list(measures)
    for turn in range(repeats):
        for key in order:
            if results[key].failure:
                continue
            show_progress(f"{title}: {key}, run {turn + 1} of {repeats}")
            try:
                results[key].values.append(measures[key]())
            except Failure as failure:
                results[key] = Samples(failure=printable(str(failure)))
        order = order[1:] + order[:1]
    show_progress("")
    return results
