"""The one error that users are meant to see."""

import errno
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

THE_MACHINES_FAULT = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS)


class MridError(Exception):
    """Bad input or a broken environment. Its message names the cause and the fix, and needs no traceback."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with one message. Anything else is a bug, and keeps its traceback."""
    try:
        yield
    except MridError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to continue.", file=sys.stderr)
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        if error.errno not in THE_MACHINES_FAULT:
            raise
        where = f": {error.filename}" if error.filename else ""
        sys.exit(f"Error: {error.strerror}{where}. Check the free space and permissions, and run again.")
