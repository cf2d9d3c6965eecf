"""What a job's options say about its samples."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from shardlab.errors import InputError
from shardlab.samples.dataset_info import PASS_A_COPY, factory_source
from shardlab.samples.formats import Layout, Sample
from shardlab.samples.notes import Notes
from shardlab.samples.paths import data_files, launch_folders, locate
from shardlab.samples.source import Source

Loss = Literal["everything", "answers", "last answer"]

_DEFAULT_CUTOFFS = {"llamafactory": 2048, "trl": 1024}
_PAIR_METHODS = ("dpo", "orpo", "simpo", "cpo", "rm", "reward")


class Job:
    """A job's files and options. With no files, it has the defaults of a data set that is measured alone."""

    def __init__(self, files: Sequence[str], overrides: Sequence[str]) -> None:
        self.files = tuple(files)
        self.starts = launch_folders(files)
        self._options: Mapping[str, list[str]] = {}
        if files:
            from shardlab import _core  # a data set alone needs no engine

            self._options = _core.job_options(list(files), list(overrides))
        self.tool = self.text("shardlab.tool") or ""
        self.notes = self._options.get("shardlab.notes", [])
        self._method = self.text("rlhf_type", "stage")

    def text(self, *names: str) -> str | None:
        """The first of these options that is set."""
        values = (" ".join(self._values(name)) for name in names)
        return next((value for value in values if value not in ("", "null", "None", "none")), None)

    def flag(self, name: str, default: bool = False) -> bool:
        """An option that is true or false. On a command line its name alone means true."""
        if name not in self._options:
            return default
        return " ".join(self._values(name)).lower() in ("", "true", "yes", "on", "1")

    def count(self, *names: str) -> int | None:
        """The first of these options that is set, as a whole number from 1."""
        for name in names:
            if (text := self.text(name)) is None:
                continue
            if not re.fullmatch(r"[1-9][\d_]*(\.0*)?([eE]\+?\d\d?)?", text):
                raise self._refusal(f"{name} is {text}; expected a whole number from 1", name)
            return int(float(text.replace("_", "")))
        return None

    def cutoff(self) -> int | None:
        """The length past which the job cuts or drops a sample."""
        names = ("cutoff_len", "max_length", "max_seq_length", "model_max_length", "block_size")
        return self.count(*names[: 1 if self.tool == "llamafactory" else None]) or _DEFAULT_CUTOFFS.get(self.tool)

    def system(self) -> str | None:
        """The system prompt of samples that have none. ms-swift takes a .txt file for it too."""
        text = self.text("system", "default_system")
        if text and text.endswith(".txt"):
            if (file := locate(text, self.starts)) is None:
                raise self._refusal(f"there is no {text}, which system names", "system")
            return file.read_text("utf-8-sig", errors="replace")
        return text.replace("\\n", "\n") if text and self.tool == "swift" else text

    def template_variables(self) -> dict[str, Any]:
        """What the job passes to the chat template."""
        return {"enable_thinking": self.flag("enable_thinking")} if self.text("enable_thinking") else {}

    def keeps_thoughts(self) -> bool:
        """Chat templates drop the reasoning of earlier turns, but these frameworks train on it."""
        return self.tool in ("llamafactory", "swift")

    def wants_pairs(self) -> bool | None:
        """Whether the job trains on pairs, if it says."""
        return self._method in _PAIR_METHODS if self._method else None

    def loss(self, sample: Sample) -> Loss:
        """Which of a sample's tokens bear a loss."""
        scale = (self.text("loss_scale") or "").split("+")
        if len(sample.sequences) > 1 or self.flag("mask_history") or "last_round" in scale:
            return "last answer"
        if self.flag("train_on_prompt") or "all" in scale:
            return "everything"
        if self.tool == "trl" and not self.flag("assistant_only_loss"):
            return "last answer" if sample.has_prompt_key and self.flag("completion_only_loss", True) else "everything"
        return "answers"

    def layout(self) -> Layout:
        """How to read a data set that no dataset_info.json describes."""
        columns = self.text("columns") or "{}"
        try:
            renames = {str(old): str(new) for old, new in json.loads(columns).items()}
        except (ValueError, AttributeError):
            if not re.fullmatch(r"\{[^:,]+: [^:,]+(, [^:,]+: [^:,]+)*\}", columns):  # as a YAML file's map is given
                raise self._refusal(f"columns is {columns}; expected a JSON object of names", "columns") from None
            renames = dict(re.findall(r"([^:,{ ][^:,]*): ([^:,}]+)", columns))
        if text_field := self.text("dataset_text_field"):
            renames[text_field] = "text"
        return Layout(renames=renames, has_bare_prompts=self.tool == "trl")

    def sources(self, notes: Notes) -> list[Source]:
        """The data sets that the job trains on."""
        keys = ("dataset", "train_dataset", "dataset_name", "train_file", "data_path")
        key = next((key for key in keys if self.text(key)), None)
        if key is None:
            raise self._refusal("it names no data set; pass the data set's file after the job's")
        if self.tool != "llamafactory" or key != "dataset":
            return [self._source_at(name, key, notes) for value in self._options[key] for name in self._paths_in(value)]
        folder = self.text("dataset_dir") or "data"
        if folder == "ONLINE" or folder.startswith("REMOTE:"):
            raise self._refusal(f"its data is on a hub; {PASS_A_COPY}", "dataset_dir")
        if (info := locate(Path(folder, "dataset_info.json"), self.starts)) is None:
            raise self._refusal(
                f"there is no {Path(folder, 'dataset_info.json')} here, or beside or above the job's file; "
                "run this where the job is launched, or pass the data set's file after the job's",
                "dataset_dir",
            )
        names = [name.strip() for value in self._options[key] for name in value.split(",") if name.strip()]
        first = self.count("max_samples")
        return [factory_source(info, name, self._method == "pt", first, notes) for name in names]

    def note_differences(self, notes: Notes) -> None:
        """Notes the options under which the job's samples are not quite those that are measured."""
        if (self.text("mix_strategy") or "concat") != "concat" or self.text("interleave_prob"):
            notes.add("the job interleaves its data sets, but here each record counts once")
        if self._method == "pt" and self.flag("packing", True):
            notes.add(
                "stage pt joins its texts and cuts them into pieces of cutoff_len, so its estimate is closer "
                "without train.lengths"
            )
        for name in ("tokenized_path", "cached_dataset"):
            if self.text(name):
                notes.add(f"the tokens saved under {name} are not read")

    def _values(self, name: str) -> list[str]:
        values = self._options.get(name, [])
        for value in values:
            if unset := re.fullmatch(r"\$(\w+)( \(.*\))?", value):
                reason = f"{name} depends on {value}, which only running the job would give"
                raise self._refusal(f"{reason}; pass --set script.{unset[1]}=VALUE", name)
        return values

    def _paths_in(self, value: str) -> list[str]:
        """A script's words come joined by spaces, which one path may also have in it."""
        return [value] if locate(re.sub(r"#\d+$", "", value), self.starts) else value.split()

    def _source_at(self, name: str, key: str, notes: Notes) -> Source:
        path, drawn = locate(name, self.starts), None
        if path is None and (match := re.fullmatch(r"(.+)#([1-9]\d*)", name)):
            path, drawn = locate(match[1], self.starts), int(match[2])
        if path is None:
            raise self._refusal(
                f"{key} {name} is no file here, or beside or above the job's file; if it is on a hub, {PASS_A_COPY}",
                key,
            )
        if path.suffix in (".yaml", ".yml"):
            raise self._refusal(f"{key} {name} is a list of data sets; pass their files after the job's", key)
        return Source(str(path), data_files(path, notes), self.layout(), drawn)

    def _refusal(self, reason: str, key: str | None = None) -> InputError:
        return InputError(f"{self.files[0]}: {reason}", self.files[0], key=key)
