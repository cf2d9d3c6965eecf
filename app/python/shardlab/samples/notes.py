"""Gathers what was assumed or left out, so that a million records with one cause make one note."""

from collections import Counter

from shardlab.samples.records import Place


class Notes:
    """Notes in the order they were first made."""

    def __init__(self) -> None:
        self._first: dict[str, Place | None] = {}
        self._counts: Counter[str] = Counter()

    def add(self, note: str, place: Place | None = None) -> None:
        """Makes a note once. With a place it is about that record, and the records are counted."""
        self._first.setdefault(note, place)
        self._counts[note] += 1

    def texts(self) -> tuple[str, ...]:
        """Each note as it is shown."""
        return tuple(self._text(note, place) for note, place in self._first.items())

    def _text(self, note: str, place: Place | None) -> str:
        if place is None:
            return note
        count = self._counts[note]
        return f"{note} ({place})" if count == 1 else f"{note} ({count:,} records, the first at {place})"
