"""Checks that a room includes only its own headers and those of rooms that CMakeLists.txt adds before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SEARCH_PATH = [ROOT / "include", ROOT / "src", ROOT]
# The public headers come before every room: any room may use their types, and they may include no room's.
PUBLIC = ROOT / "include"


def rooms_in_order() -> list[Path]:
    added = re.findall(r"^add_subdirectory\((\S+)\)", (ROOT / "CMakeLists.txt").read_text(), re.MULTILINE)
    return [PUBLIC, *(ROOT / folder for folder in added)]


def position(file: Path, rooms: list[Path]) -> int:
    """Past the last room for a file that is in none, such as a test's."""
    return next((index for index, room in enumerate(rooms) if file.is_relative_to(room)), len(rooms))


def own_includes(file: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if named := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
            candidates = (folder / named[1] for folder in [file.parent, *SEARCH_PATH])
            if header := next(filter(Path.is_file, candidates), None):
                yield number, header.resolve()


def main() -> int:
    rooms = rooms_in_order()
    faults = [
        f"{file.relative_to(ROOT)}:{number}: {header.relative_to(ROOT)} is not in this room or an earlier one"
        for room in rooms
        for file in sorted([*room.rglob("*.h"), *room.rglob("*.cpp")])
        for number, header in own_includes(file)
        if position(header, rooms) > position(file, rooms)
    ]
    print("\n".join(faults) or f"{len(rooms) - 1} rooms include only earlier ones")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
