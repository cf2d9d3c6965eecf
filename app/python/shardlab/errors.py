"""What is raised for the user's own mistakes."""


class InputError(ValueError):
    """The input is wrong. The message names the cause and what would be valid, as the command's does.

    `file`, `line` and `key` say where, and are None if that is not known.
    """

    def __init__(self, message: str, file: str | None = None, line: int | None = None, key: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line
        self.key = key
