"""The one error that is the user's to fix."""


class UserError(ValueError):
    """The message is one line that names the cause and says what to do."""
