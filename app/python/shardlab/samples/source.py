"""One data set of a job, and which of its records are trained on."""

import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

from shardlab.errors import InputError
from shardlab.samples.formats import Layout
from shardlab.samples.notes import Notes
from shardlab.samples.records import Place, read_records


@dataclass(frozen=True)
class Source:
    """Files that are read in one way."""

    name: str
    files: tuple[str, ...]
    layout: Layout
    drawn: int | None = None  # so many records at random, repeated if there are fewer
    first: int | None = None  # at most so many

    def records(self, notes: Notes) -> Iterator[tuple[Place, Any, int]]:
        """Each record that is trained on, with its place and the number of times."""
        times = None if self.drawn is None else self._draw(min(self.drawn, self.first or self.drawn), notes)
        count = 0
        for count, (place, record) in enumerate(self._all(), 1):
            if times is None or count in times:
                yield place, record, 1 if times is None else times[count]
            if times is None and count == self.first:
                notes.add(f"max_samples keeps the first {count:,} records of {self.name}")
                break
        if count == 0:
            raise InputError(f"{self.name}: there are no records in it", self.files[0])

    def _all(self) -> Iterator[tuple[Place, Any]]:
        return chain.from_iterable(map(read_records, self.files))

    def _draw(self, wanted: int, notes: Notes) -> Counter[int]:
        """Counting first is cheaper than tokenizing records that are then left out."""
        numbers = range(1, sum(1 for _ in self._all()) + 1)
        if not numbers:
            return Counter()
        rounds, rest = divmod(wanted, len(numbers))
        if rest:
            notes.add(
                f"the job draws {wanted:,} samples from the {len(numbers):,} of {self.name}; "
                "these are drawn too, so they are not the same ones"
            )
        times = Counter(dict.fromkeys(numbers, rounds) if rounds else {})
        times.update(random.Random(0).sample(numbers, rest))
        return times
