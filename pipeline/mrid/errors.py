"""The one exception that users are meant to read."""


class MridError(Exception):
    """A problem that the user can fix. The message names the cause and the fix, and is shown with no traceback."""
