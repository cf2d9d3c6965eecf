"""`lengths`: from a job or its data to the file that `train.lengths` takes."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from pathlib import Path

from shardlab.errors import InputError
from shardlab.progress import OnProgress, reporting
from shardlab.samples.counting import TokenCounter
from shardlab.samples.images import TILE_TOKENS, tiles_of_a_sample, tokens_of_an_image
from shardlab.samples.inputs import Inputs, sort_inputs
from shardlab.samples.job import Job
from shardlab.samples.lengths_file import check_destination, shuffled_part, write_lengths
from shardlab.samples.model_folder import find_tokenizer, read_model_folder
from shardlab.samples.next_command import job_command, model_command
from shardlab.samples.notes import Notes
from shardlab.samples.paths import data_files, expanded
from shardlab.samples.records import STANDARD_INPUT
from shardlab.samples.result import Lengths
from shardlab.samples.source import Source
from shardlab.samples.tally import Tally

AnyPath = str | os.PathLike[str]

_MOST_IMAGE_TOKENS = 1_000_000


def lengths(
    files: AnyPath | Iterable[AnyPath],
    *,
    tokenizer: AnyPath | None = None,
    out: AnyPath | None = None,
    set: Mapping[str, object] | Iterable[str] | None = None,
    image_tokens: int | None = None,
    progress: OnProgress = None,
) -> Lengths:
    """Measures each sample of a data set with the model's tokenizer and chat template.

    `files` are data sets (JSON or JSONL), a job's files, or both, and then the data sets replace the job's own.
    `tokenizer` is a tokenizer.json, its folder or a cached hub id, and by default the job's model.
    `out` is where to write the file for `train.lengths`. Without it nothing is written.
    `set` gives a script's variables, as {"script.NAME": value} or ["script.NAME=value"], and `train.seq`.
    `image_tokens` is what each image counts as.
    `progress` is called now and then with the number of samples done. True or False shows or hides a status line.

    Raises InputError for bad input, and ImportError without the extra shardlab[lengths].
    """
    if image_tokens is not None and not 0 <= image_tokens <= _MOST_IMAGE_TOKENS:
        raise InputError(f"--image-tokens is {image_tokens}; expected 0 to {_MOST_IMAGE_TOKENS}")
    notes = Notes()
    destination = None if out is None else expanded(os.fspath(out))
    try:
        paths = [files] if isinstance(files, str | os.PathLike | Mapping) else list(files)
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise InputError("lengths reads files, and no dicts; pass the path of a job or of a data set")
        inputs = sort_inputs([os.fspath(path) for path in paths])  # type: ignore[arg-type]
        settings = _read_settings(set, inputs)
        job = Job(inputs.job, [f"{key}={value}" for key, value in settings.items() if key != "train.seq"])
        for note in job.notes:
            notes.add(note)
        cutoff = int(settings["train.seq"]) if "train.seq" in settings else job.cutoff()
        sources = _sources(inputs, job, notes)
        model = read_model_folder(_tokenizer_file(tokenizer, inputs, job))
        data = [file for source in sources for file in source.files]
        if destination is not None:
            check_destination(destination, [*data, *inputs.job, model.tokenizer])
        image_tokens, why_so_many = tokens_of_an_image(image_tokens, job, model)
        tally = Tally(TokenCounter(model, job, image_tokens, notes), job.wants_pairs(), notes)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}", error.filename) from error

    with reporting(progress) as report:
        for source in sources:
            tally.add(source, lambda done: report("measuring", done, None))
        report("measuring", tally.samples, tally.samples)
    if not tally.lengths:
        raise InputError(f"{sources[0].name}: no sample is left: {notes.texts()[-1]}", data[0])
    job.note_differences(notes)
    if tally.images:
        notes.add(f"each image counts as {image_tokens:,} tokens, {why_so_many}")

    next_command = None
    if destination is not None:
        tiles = 0
        if model.vision is not None or tally.images:
            tiles = tiles_of_a_sample(tally.images * image_tokens / len(tally.lengths), min(tally.lengths))
            settings["train.tiles"] = str(tiles)
        longest = _write(destination, tally, tiles, notes)
        if job.files:
            next_command = job_command(job.files, settings, destination)
        else:
            next_command = model_command(model.tokenizer.parent, longest, bool(tally.pairs), settings, destination)
    return _result(tally, cutoff, data, model.tokenizer, destination, next_command, notes)


def _result(
    tally: Tally,
    cutoff: int | None,
    data: list[str],
    tokenizer: Path,
    out: Path | None,
    next_command: str | None,
    notes: Notes,
) -> Lengths:
    ordered = sorted(tally.lengths)
    count, tokens = len(ordered), sum(ordered)
    over = None if cutoff is None else count - bisect_right(ordered, cutoff)
    median, p90, p99 = (ordered[(count * percent - 1) // 100] for percent in (50, 90, 99))
    return Lengths(
        lengths=tuple(tally.lengths),
        prompts=tuple(tally.prompts),
        count=count,
        pairs=bool(tally.pairs),
        mean=tokens / count,
        median=median,
        p90=p90,
        p99=p99,
        max=ordered[-1],
        longest_at=tally.longest_at,
        tokens=tokens,
        prompt_share=sum(tally.prompts) / tokens,
        cutoff=cutoff,
        over_cutoff=over,
        share_over_cutoff=None if over is None else over / count,
        data=tuple(data),
        tokenizer=str(tokenizer),
        out=None if out is None else str(out),
        next_command=next_command,
        notes=notes.texts(),
    )


def _read_settings(given: Mapping[str, object] | Iterable[str] | None, inputs: Inputs) -> dict[str, str]:
    if isinstance(given, Mapping):
        given = [f"{key}={value}" for key, value in given.items()]
    settings = {}
    for setting in [given] if isinstance(given, str) else given or ():
        if not re.fullmatch(r"script\.[^=]+=.*|train\.seq=[1-9][0-9]{0,8}", setting, re.DOTALL):
            raise InputError(f"--set {setting}: expected script.NAME=VALUE, or train.seq=TOKENS; no other key counts")
        key, _, value = setting.partition("=")
        if key != "train.seq" and not inputs.job:
            raise InputError(f"--set {setting}: no script is given", key=key)
        settings[key] = value
    return settings


def _sources(inputs: Inputs, job: Job, notes: Notes) -> list[Source]:
    if not inputs.data:
        return job.sources(notes)
    if job.files:
        notes.add(f"the data that is given replaces what {job.files[0]} names")
    layout, first = job.layout(), job.count("max_samples")
    return [
        Source("standard input" if name == STANDARD_INPUT else name, files, layout, first=first)
        for name in inputs.data
        for files in [(name,) if name == STANDARD_INPUT else data_files(Path(name), notes)]
    ]


def _tokenizer_file(given: AnyPath | None, inputs: Inputs, job: Job) -> Path:
    named = inputs.models + ([] if given is None else [os.fspath(given)])
    if len(named) > 1:
        raise InputError(f"{named[0]} and {named[1]} are both given as the tokenizer; keep one")
    if named:
        return find_tokenizer(named[0], [Path()])
    name = job.text("tokenizer_name_or_path", "tokenizer_name", "model_name_or_path", "model", "model_id_or_path")
    if name is None:
        raise InputError("no model is named; pass --tokenizer with the folder that holds its tokenizer.json")
    return find_tokenizer(name, job.starts, job.text("cache_dir"))


def _write(out: Path, tally: Tally, tiles: int, notes: Notes) -> int:
    """Returns the longest length in the file."""
    # The emulator opens every sample of a model with a tower with its tiles, and refuses one with no room for them.
    least = tiles * TILE_TOKENS + 1
    lengths = [max(length, least) for length in tally.lengths]
    if short := sum(length < least for length in tally.lengths):
        notes.add(
            f"an estimate gives every sample of a vision model a tile, so the file raises {short:,} shorter ones "
            f"to {least} tokens, which adds {sum(lengths) / sum(tally.lengths) - 1:.1%} to the tokens"
        )
    kept = shuffled_part(lengths, 2 if tally.pairs else 1)
    if len(kept) < len(lengths):
        notes.add(f"the file holds a random {len(kept):,} of the lengths, with the longest; the figures are of all")
    write_lengths(out, ((lengths[i], tally.prompts[i] + lengths[i] - tally.lengths[i]) for i in kept))
    return max(lengths)
