"""The one error that users are meant to see."""

import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NOT_PERMITTED = (errno.EACCES, errno.EPERM, errno.EROFS)
# PyTorch's and CUDA's libraries raise a plain RuntimeError for most of these.
NO_MEMORY = {
    "GPU memory": ("CUDA out of memory", "HIP out of memory", "error: out of memory", "_STATUS_ALLOC_FAILED"),
    "memory": ("DefaultCPUAllocator", "std::bad_alloc", os.strerror(errno.ENOMEM)),
}
SHARED_CARD = "If another program holds the card, such as the LLM server, stop it first: `nvidia-smi` lists them."


class MridError(Exception):
    """Bad input or a broken environment. Its message names the cause and the fix, and needs no traceback."""


class MemoryAdviceError(MridError):
    """Memory ran out, and the message already says what to change."""


class QuietInterrupt(KeyboardInterrupt):
    """Ctrl-C, in a process whose parent will say that the run has stopped."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End a command with one message. Anything else is a bug, and keeps its traceback."""
    try:
        yield
    except (KeyboardInterrupt, Exception) as error:
        # A library that is interrupted, such as PyTorch as it saves, may fail again as it cleans up.
        for cause in _causes(error):
            if isinstance(cause, KeyboardInterrupt):
                if not isinstance(cause, QuietInterrupt):
                    print("Stopped. Run the same command again to continue.", file=sys.stderr)
                sys.exit(128 + signal.SIGINT)
        if (full := _lack_of_space(error)) and not (isinstance(error, MridError) and "space" in str(error)):
            sys.exit(f"Error: {full}. Free some disk space, and run again.")
        if (kind := lack_of_memory(error)) and not isinstance(error, MemoryAdviceError):
            sys.exit(f"Error: Ran out of {kind}. Close other programs that use it, and run again.")
        if isinstance(error, MridError):
            sys.exit(f"Error: {error}")
        if not isinstance(error, OSError) or error.errno not in NOT_PERMITTED:
            raise
        where = f": {error.filename}" if error.filename else ""
        sys.exit(f"Error: {error.strerror}{where}. Check the permissions, and run again.")


def lack_of_memory(error: BaseException) -> str | None:
    """Which memory ran out, if that is what caused `error`."""
    for cause in _causes(error):
        if kind := next((kind for kind, signs in NO_MEMORY.items() if any(map(str(cause).count, signs))), None):
            return kind
        if isinstance(cause, MemoryError):
            return "memory"
    return None


def _lack_of_space(error: BaseException) -> str | None:
    """The system's words for it."""
    return next((words for one in _causes(error) for words in map(os.strerror, NO_SPACE) if words in str(one)), None)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Libraries wrap an error in their own, and often keep only its text."""
    while error:
        yield error
        error = error.__cause__ or error.__context__
