"""Importing large libraries, which is most of what a short command does."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

# What each library imports if it is installed, for features that mrid never uses. Neither has a setting to stop it.
UNUSED = {
    "spacy": ("torch",),  # to wrap PyTorch models as spaCy components
    "transformers": ("scipy", "kernels"),  # for the losses of object detectors, and to fetch code from the hub
}

_is_own_process = False


def own_process() -> None:
    """Declare that this process runs one of mrid's commands or stages, and is not a user's program."""
    global _is_own_process
    _is_own_process = True


@contextmanager
def importing() -> Iterator[None]:
    """Pause the garbage collector. An import makes up to a million lasting objects, which it would search in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    modules = len(sys.modules)
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            _set_aside()
        if was_enabled:
            gc.enable()


def _set_aside() -> None:
    """Keep the objects made so far from the next collections."""
    if _is_own_process:
        gc.freeze()
    elif not gc.get_freeze_count():  # In a user's program they only move to the oldest generation, and can still go.
        gc.freeze()
        gc.unfreeze()


def import_lean(module: str) -> None:
    """Import `module`, as if its library's `UNUSED` packages were not installed.

    The library remembers that they were missing. So in a user's program, which may want those features, it sees them.
    """
    library = module.partition(".")[0]
    is_first = _is_own_process and library not in sys.modules
    hidden = [name for name in UNUSED[library] if is_first and name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None is Python's mark for "not installed".
    try:
        with importing():
            import_module(module)
    finally:
        for name in hidden:
            del sys.modules[name]
