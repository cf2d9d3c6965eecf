"""A tokenizer.json, under either interface of the tokenizers package. transformers may hold it below version 1."""

from collections.abc import Sequence
from pathlib import Path

from shardlab.errors import InputError
from shardlab.samples.extra import import_extra


class Tokenizer:
    """Counts tokens. Truncation and padding that were saved with it are off, as they would hide the real lengths."""

    def __init__(self, file: Path) -> None:
        self._file = file
        tokenizers = import_extra("tokenizers")
        try:
            loaded = tokenizers.Tokenizer.from_file(str(file))
            if tokenizers.__version__.startswith("0."):
                loaded.no_truncation()
                loaded.no_padding()
            else:
                loaded.truncation = loaded.padding = None
                loaded = loaded.compile()
        except Exception as error:  # before version 1, it has no class of its own
            reason = f"not a tokenizer.json that tokenizers {tokenizers.__version__} reads: {error}"
            raise InputError(f"{file}: {reason}", str(file)) from None
        self._tokenizer = loaded

    def counts(self, texts: Sequence[str]) -> list[int]:
        """The tokens of each text, with none added."""
        return [len(ids) for ids in self._ids(texts, add_special_tokens=False)]

    def added_counts(self) -> tuple[int, int]:
        """How many special tokens it puts before a text, and how many after."""
        [bare], [whole] = (self._ids(["a"], add_special_tokens=adds) for adds in (False, True))
        before = whole.index(bare[0]) if bare else 0
        return before, len(whole) - len(bare) - before

    def _ids(self, texts: Sequence[str], add_special_tokens: bool) -> list[list[int]]:
        try:
            encodings = self._tokenizer.encode_batch(list(texts), add_special_tokens=add_special_tokens)
        except Exception as error:
            raise InputError(f"{self._file}: {error}", str(self._file)) from None
        return [list(encoding.ids) for encoding in encodings]
