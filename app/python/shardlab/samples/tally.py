"""Counts every sample of a job's data sets, a batch at a time."""

from collections.abc import Callable

from shardlab.samples.counting import Rendered, TokenCounter
from shardlab.samples.formats import Sample, SkippedError, read_sample
from shardlab.samples.notes import Notes
from shardlab.samples.records import Place
from shardlab.samples.source import Source
from shardlab.samples.turns import RecordError, shown

_BATCH_SAMPLES = 512
_BATCH_CHARACTERS = 2 << 20  # the tokenizer holds about a hundred bytes a token
_MOST_KEYS_SHOWN = 8


class Tally:
    """The lengths so far, and what else the samples had in them."""

    def __init__(self, counter: TokenCounter, wants_pairs: bool | None, notes: Notes) -> None:
        self.lengths: list[int] = []
        self.prompts: list[int] = []
        self.samples = 0
        self.images = 0
        self.pairs = wants_pairs
        self.longest_at = ""
        self._longest = 0
        self._counter = counter
        self._wants_pairs = wants_pairs
        self._notes = notes
        self._batch: list[tuple[Place, list[Rendered], int]] = []
        self._characters = 0

    def add(self, source: Source, on_batch: Callable[[int], object]) -> None:
        """Counts one data set, and reports the samples so far after each full batch."""
        unread: dict[str, None] = {}
        for place, record, times in source.records(self._notes):
            try:
                sample = read_sample(record, source.layout)
                self._check(sample, place)
                rendered = self._counter.render(sample, place)
            except SkippedError as reason:
                self._notes.add(f"a record is left out, since {reason}", place)
                continue
            except RecordError as error:
                raise place.error(str(error)) from None
            if len(unread) <= _MOST_KEYS_SHOWN:
                unread |= dict.fromkeys(sample.unread_keys)
            self.images += sample.images * times * len(rendered)
            self._batch.append((place, rendered, times))
            self._characters += sum(len(each.text) for each in rendered)
            if len(self._batch) == _BATCH_SAMPLES or self._characters > _BATCH_CHARACTERS:
                self._flush()
                on_batch(self.samples)
        self._flush()
        if unread:
            keys = ", ".join(map(shown, list(unread)[:_MOST_KEYS_SHOWN]))
            more = " and others" if len(unread) > _MOST_KEYS_SHOWN else ""
            cause = "" if source.layout.columns is None else ", going by its entry in dataset_info.json"
            self._notes.add(f"{source.name}: no use is made of {keys}{more}{cause}")

    def _check(self, sample: Sample, place: Place) -> None:
        is_pair = len(sample.sequences) == 2
        if self.pairs is None:
            self.pairs = is_pair
        if is_pair and self._wants_pairs is False:
            self._notes.add("the job does not train on pairs, so the rejected answer is left out", place)
            del sample.sequences[1]
        elif is_pair != self.pairs:
            if self._wants_pairs:
                raise RecordError("the job trains on pairs, but this has no chosen and rejected answers")
            raise RecordError("pairs and single samples are mixed here; measure each kind by itself")
        if sample.has_other_media:
            self._notes.add("video and audio are not counted, so the true length is greater", place)

    def _flush(self) -> None:
        counts = self._counter.count([each for _, rendered, _ in self._batch for each in rendered])
        for place, rendered, times in self._batch:
            lengths, prompts = zip(*[next(counts) for _ in rendered], strict=True)
            self.lengths += lengths * times
            self.prompts += prompts * times
            self.samples += times
            if max(lengths) > self._longest:
                self._longest, self.longest_at = max(lengths), str(place)
        self._batch, self._characters = [], 0
