"""The one error that users are meant to see."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NOT_PERMITTED = (errno.EACCES, errno.EPERM, errno.EROFS)


class MridError(Exception):
    """Bad input or a broken environment. Its message names the cause and the fix, and needs no traceback."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with one message. Anything else is a bug, and keeps its traceback."""
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to continue.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if (full := _lack_of_space(error)) and not (isinstance(error, MridError) and "space" in str(error)):
            sys.exit(f"Error: {full}. Free some disk space, and run again.")
        if isinstance(error, MridError):
            sys.exit(f"Error: {error}")
        if not isinstance(error, OSError) or error.errno not in NOT_PERMITTED:
            raise
        where = f": {error.filename}" if error.filename else ""
        sys.exit(f"Error: {error.strerror}{where}. Check the permissions, and run again.")


def _lack_of_space(error: BaseException | None) -> str | None:
    """The system's words for it. Libraries wrap the error in their own, and often keep only its text."""
    while error:
        if words := next((words for words in map(os.strerror, NO_SPACE) if words in str(error)), None):
            return words
        error = error.__cause__ or error.__context__
    return None
