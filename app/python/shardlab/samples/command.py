"""`shardlab lengths`."""

import argparse
import json
import sys
from typing import NoReturn

from shardlab.errors import InputError
from shardlab.samples.measure import lengths

_HELP = """\
Usage: shardlab lengths FILE... [OPTIONS]

Measure the samples of a job's data set in tokens, and write the file that train.lengths takes.
FILE is a job of LLaMA-Factory, ms-swift or TRL, which names its data and model; a data set in JSON or
JSONL, as Alpaca, ShareGPT, messages, pairs or text; a folder of them; or - for standard input. A data
set that is given beside a job replaces the job's own. Nothing is downloaded.

Options:
  --tokenizer PATH          a tokenizer.json, its folder, or a hub id in the local caches (default: the
                            job's model)
  --out FILE                where to write the lengths (default: lengths.txt)
  --image-tokens N          what each image counts as (default: the job's limit on pixels, or 256)
  --set KEY=VALUE           script.NAME for a script's variable, or train.seq for the cutoff; may repeat
  --json                    print one JSON document, and nothing else, on standard output
  -h [ --help ]             show this help

Examples:
  shardlab lengths job.yaml
  shardlab lengths train.jsonl --tokenizer models/Qwen2.5-7B-Instruct --out train.lengths
  shardlab lengths sft.sh --set script.DATA=data/train.jsonl
  head -n 10000 train.jsonl | shardlab lengths job.yaml -"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see shardlab lengths --help")


def main(argv: list[str]) -> int:
    """Runs the command on the words after `lengths`. Returns 0, 2 for bad input, or 1 for the host's fault."""
    if "-h" in argv or "--help" in argv:
        print(_HELP)
        return 0
    try:
        print(_answer(_parse(argv)))
    except InputError as error:
        _report(error, "--json" in argv)
        return 2
    except (ImportError, OSError, MemoryError) as error:
        _report(InputError(str(error) or "the host is out of memory"), "--json" in argv)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--tokenizer")
    parser.add_argument("--out", default="lengths.txt")
    parser.add_argument("--image-tokens", type=int)
    parser.add_argument("--set", action="append")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_intermixed_args(argv)
    if options.out == "-":
        parser.error("--out takes a file, since standard output carries the answer")
    return options


def _answer(options: argparse.Namespace) -> str:
    result = lengths(
        options.files, tokenizer=options.tokenizer, out=options.out, set=options.set, image_tokens=options.image_tokens
    )
    return json.dumps(result.to_dict(), indent=2) if options.json else _printable(str(result))


def _printable(text: str) -> str:
    """A file's name or a record's key may hold what the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _report(error: InputError, as_json: bool) -> None:
    message = " ".join(error.message.splitlines())
    print(f"shardlab: error: {message}", file=sys.stderr)
    if as_json:
        details = {"message": message, "file": error.file, "line": error.line, "key": error.key}
        known = {name: value for name, value in details.items() if value is not None}
        print(json.dumps({"schema": 1, "error": known}, indent=2))
