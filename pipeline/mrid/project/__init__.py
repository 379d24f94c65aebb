"""A DVC project: its table of stages, their runner, its presets and its set-up."""

import sys
from pathlib import Path

# A project of format 1 runs its own copies of the stage scripts, which import this package first.
if sys.orig_argv[1:3] == ["-m", "stages"] and Path("stages/_films.py").is_file():
    sys.exit("Error: An earlier mrid made this project. Run `mrid upgrade`, which keeps your values.")
