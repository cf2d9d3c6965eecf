"""Turns samples into text, and counts its tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from shardlab.samples.chat_template import ChatTemplate, Span, turn_as_text, with_tools_as_text
from shardlab.samples.formats import Sample
from shardlab.samples.job import Job
from shardlab.samples.model_folder import ModelFolder
from shardlab.samples.notes import Notes
from shardlab.samples.records import Place
from shardlab.samples.tokenizer import Tokenizer
from shardlab.samples.turns import RecordError, Turn


@dataclass(frozen=True)
class Rendered:
    """A sequence as the model reads it."""

    text: str
    scored: list[Span] | None  # the spans that bear a loss, or None for all of it
    is_bare: bool
    image_tokens: int


class TokenCounter:
    """Counts with one model's tokenizer and chat template, as one job would."""

    def __init__(self, model: ModelFolder, job: Job, image_tokens: int, notes: Notes) -> None:
        self._model = model
        self._job = job
        self._image_tokens = image_tokens
        self._notes = notes
        self._tokenizer = Tokenizer(model.tokenizer)
        self._templates: dict[str, ChatTemplate] = {}
        self._system = job.system()
        self._end = model.special_tokens.get("eos_token", "")
        # A chat template writes the special tokens. Other text gets those that the tokenizer adds.
        self._opening, closing = self._tokenizer.added_counts()
        self._closing = 0 if self._end else closing

    def render(self, sample: Sample, place: Place) -> list[Rendered]:
        """The text of each of a sample's sequences."""
        return [self._render(turns, sample, place) for turns in sample.sequences]

    def count(self, batch: Sequence[Rendered]) -> Iterator[tuple[int, int]]:
        """Each sequence's tokens, and how many of them bear no loss."""
        totals = self._tokenizer.counts([each.text for each in batch])
        # Each answer is counted alone, as the frameworks tokenize it.
        answers = iter(self._tokenizer.counts([each.text[a:b] for each in batch for a, b in each.scored or ()]))
        for each, total in zip(batch, totals, strict=True):
            opening, closing = (self._opening, self._closing) if each.is_bare else (0, 0)
            tokens = opening + total + closing
            scored = tokens if each.scored is None else min(sum(islice(answers, len(each.scored))), total) + closing
            yield max(tokens + each.image_tokens, 1), tokens + each.image_tokens - scored

    def _render(self, turns: list[Turn], sample: Sample, place: Place) -> Rendered:
        loss = self._job.loss(sample)
        if self._system and not sample.is_bare and turns[0].role != "system":
            turns = [Turn("system", self._system), *turns]
        is_bare = sample.is_bare or not self._model.templates
        spans: Sequence[Span | None]
        if is_bare:
            text, spans = self._join(turns, sample)
        else:
            keeps_thoughts = self._job.keeps_thoughts() and loss != "last answer"
            text, spans = self._template(sample).apply(turns, sample.tools, keeps_thoughts)
            if sum(turn.text.count("</think>") for turn in turns) > text.count("</think>") and not self._job.files:
                self._notes.add(
                    "the chat template drops the reasoning of earlier turns; LLaMA-Factory and ms-swift keep it, "
                    "so pass the job's file if it is theirs",
                    place,
                )
        if None in spans:
            self._notes.add("an answer is not in the chat template's text, and bears no loss", place)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise RecordError(f"{text[error.start]!a} is half of a surrogate pair; mend or delete it") from None
        answers = [turn for turn in turns if turn.role == "assistant"]
        first = len(answers) - 1 if loss == "last answer" else 0
        scored = [
            span for span, turn in zip(spans[first:], answers[first:], strict=True) if span and not turn.is_masked
        ]
        is_all_scored = loss == "everything" or len(turns) == 1
        return Rendered(text, None if is_all_scored else scored, is_bare, sample.images * self._image_tokens)

    def _template(self, sample: Sample) -> ChatTemplate:
        name = "tool_use" if sample.tools and "tool_use" in self._model.templates else "default"
        if name not in self._templates:
            variables = self._model.special_tokens | self._job.template_variables()
            origin = str(self._model.template_file)
            self._templates[name] = ChatTemplate(self._model.templates[name], origin, variables, self._notes)
            own = self._job.text("template")
            self._notes.add(
                "the tokenizer's chat template is applied; "
                + (f"the job's template, {own}," if own else "a framework's own")
                + " may differ by a few tokens a turn, and in its default system prompt"
            )
        return self._templates[name]

    def _join(self, turns: list[Turn], sample: Sample) -> tuple[str, list[Span]]:
        if not sample.is_bare:
            self._notes.add(
                f"no chat template is beside {self._model.tokenizer}, so turns are only joined; a template adds some "
                "5 tokens a turn, and perhaps a system prompt"
            )
        text, spans = "", []
        for turn in with_tools_as_text([turn_as_text(turn) for turn in turns], sample.tools):
            start = len(text)
            if turn.role == "assistant":
                text += turn.text.removesuffix(self._end) + self._end
                spans.append((start, len(text)))
            else:
                text += turn.text if sample.is_bare else turn.text + "\n"
        return text, spans
