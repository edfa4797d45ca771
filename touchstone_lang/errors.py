"""The one exception that commands report without a traceback."""


class UserError(Exception):
    """Something that the user can put right. The command prints it and exits with code 2."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
