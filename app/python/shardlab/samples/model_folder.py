"""Finds a model's tokenizer on this machine, and reads the files beside it. Nothing is downloaded."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shardlab.errors import InputError
from shardlab.samples.paths import expanded
from shardlab.samples.records import read_object

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@dataclass(frozen=True)
class ModelFolder:
    """A tokenizer.json, and what the files beside it say."""

    tokenizer: Path
    special_tokens: dict[str, str]
    templates: dict[str, str]  # by name: "default", and perhaps "tool_use"
    template_file: Path
    vision: dict[str, Any] | None  # the config of its tower


def find_tokenizer(name: str, starts: Sequence[Path], cache_dir: str | None = None) -> Path:
    """The tokenizer.json of a file, of a folder under one of `starts`, or of a hub id in the local caches."""
    named = [start / expanded(name) for start in starts]
    found = [path for path in (*named, *_cached_folders(name, cache_dir)) if path.exists()]
    for path in found:
        folder = path.parent if path.name.endswith("config.json") else path
        file = folder / "tokenizer.json" if folder.is_dir() else path
        if file.is_file():
            return file
    if found:
        raise InputError(
            f"{found[0]}: there is no tokenizer.json here; pass --tokenizer with a folder that has one, as "
            "AutoTokenizer.from_pretrained(MODEL).save_pretrained(FOLDER) writes for most models",
            str(found[0]),
        )
    raise InputError(
        f"{name} is no file or folder, and no model in the Hugging Face or ModelScope cache; nothing is downloaded, "
        "so pass --tokenizer with the folder that holds its tokenizer.json and tokenizer_config.json"
    )


def read_model_folder(tokenizer: Path) -> ModelFolder:
    """Reads the files beside a tokenizer.json. Any of them may be missing."""

    def settings(name: str) -> dict[str, Any]:
        return read_object(tokenizer.with_name(name)) if tokenizer.with_name(name).is_file() else {}

    config = settings("tokenizer_config.json")
    special_tokens = {}
    for key, value in (*settings("special_tokens_map.json").items(), *config.items()):
        token = value.get("content") if isinstance(value, dict) else value
        if key.endswith("_token") and isinstance(token, str):
            special_tokens[key] = token
    template_file = tokenizer.with_name("chat_template.jinja")
    template: Any
    if template_file.is_file():
        template = template_file.read_text("utf-8-sig", errors="replace")
    else:
        name = "tokenizer_config.json" if config.get("chat_template") else "chat_template.json"
        template_file, template = tokenizer.with_name(name), settings(name).get("chat_template")
    vision = settings("config.json").get("vision_config")
    templates = _named_templates(template, template_file)
    return ModelFolder(
        tokenizer, special_tokens, templates, template_file, vision if isinstance(vision, dict) else None
    )


def _named_templates(value: Any, file: Path) -> dict[str, str]:
    if not value:
        return {}
    if isinstance(value, list) and all(isinstance(entry, dict) for entry in value):
        value = {str(entry.get("name")): entry.get("template") for entry in value}
    templates = value if isinstance(value, dict) else {"default": value}
    if "default" not in templates or not all(isinstance(text, str) for text in templates.values()):
        raise InputError(f"{file}: expected chat_template to be text, or a list with one named default", str(file))
    return templates


def _cached_folders(name: str, cache_dir: str | None) -> Iterator[Path]:
    if not _HUB_ID.fullmatch(name):
        return
    env = os.environ.get
    caches = Path(env("XDG_CACHE_HOME") or "~/.cache")
    default_hub = Path(env("HF_HOME") or caches / "huggingface") / "hub"
    hub = env("HF_HUB_CACHE") or env("HUGGINGFACE_HUB_CACHE") or default_hub
    for root in filter(None, (cache_dir, hub, env("TRANSFORMERS_CACHE"))):
        repository = expanded(root) / f"models--{name.replace('/', '--')}"
        if (repository / "refs/main").is_file():
            yield repository / "snapshots" / (repository / "refs/main").read_text().strip()
        yield from sorted(repository.glob("snapshots/*"))
    # ModelScope has moved its models between releases, and writes ___ for a dot.
    for root in filter(None, (cache_dir, env("MODELSCOPE_CACHE") or "~/.cache/modelscope")):
        for below in ("hub/models", "models", "hub", ""):
            for spelling in (name, name.replace(".", "___")):
                yield expanded(root) / below / spelling
