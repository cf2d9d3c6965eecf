"""The forms in which the command gives a result: JSON, text and a page of charts."""

import html
import json
from dataclasses import dataclass
from typing import Any

from shardlab import _core

FRAME_STYLE = (
    "box-sizing: border-box; width: 100%; height: 760px; border: 1px solid #ccc; resize: vertical; background: #fff"
)


@dataclass(frozen=True)
class StoredAnswer:
    """An answer of the engine with every form made, which can be pickled."""

    json: str
    texts: tuple[str, str]
    stored_page: str | None
    stored_csv: str | None

    def text(self, verbose: bool, /) -> str:
        return self.texts[verbose]

    def page(self) -> str | None:
        return self.stored_page

    def csv(self) -> str | None:
        return self.stored_csv


class Forms:
    """What every result can do. In Jupyter it shows the command's page of charts, or else its text."""

    _answer: _core.Answer | StoredAnswer

    def to_dict(self) -> dict[str, Any]:
        """A new copy of what the command prints under `--json`."""
        document: dict[str, Any] = json.loads(self._answer.json)
        return document

    def to_text(self, verbose: bool = False) -> str:
        """What the command prints. With `verbose` it lists every default that was relied on."""
        return self._answer.text(bool(verbose))

    def to_html(self) -> str | None:
        """The page that `--report` writes, or None if the command has none."""
        return self._answer.page()

    def __repr__(self) -> str:
        return self.to_text().rstrip("\n")

    def _repr_html_(self) -> str | None:
        page = self.to_html()
        if page is None:
            return None
        # The frame keeps the page's styles and scripts apart from the notebook's.
        return f'<iframe sandbox="allow-scripts" style="{FRAME_STYLE}" srcdoc="{html.escape(page)}"></iframe>'

    def __getstate__(self) -> dict[str, Any]:
        answer = self._answer
        stored = StoredAnswer(answer.json, (answer.text(False), answer.text(True)), answer.page(), answer.csv())
        return {**vars(self), "_answer": stored}
