"""The `shardlab` command of a pip install."""

import os
import signal
import sys
from pathlib import Path

from shardlab.samples import command as lengths_command


def main() -> int:
    words = sys.argv[1:]
    if words[:1] == ["lengths"]:
        return lengths_command.main(words[1:])
    if words[1:] == ["lengths"] and words[0] in ("help", "--help", "-h"):
        return lengths_command.main(["--help"])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which the program would inherit
    os.execv(Path(__file__).parent / "bin/shardlab", ["shardlab", *words])


if __name__ == "__main__":
    sys.exit(main())
