"""Every dataset that mrid reads. To add one, write a file with a `Reader` in it, and list that here."""

import re
from pathlib import Path

from mrid.errors import MridError
from mrid.sources import chexpert_plus, manifest, nih, openi, padchest_gr, rexgradient, taix_ray
from mrid.sources.mimic import dataset as mimic
from mrid.sources.reader import Reader

# The first that recognises the path reads it. The manifest's takes any file, and MIMIC's searches far.
READERS: list[Reader] = [
    openi.READER,
    taix_ray.READER,
    manifest.READER,
    nih.READER,
    chexpert_plus.READER,
    rexgradient.READER,
    padchest_gr.READER,
    mimic.READER,
]


def choose_reader(path: Path) -> tuple[Reader, Path]:
    """The reader of what `path` holds, and the path to give it."""
    if path.is_file() and any(re.fullmatch(reader.own_files, path.name) for reader in READERS):
        path = path.parent
    for reader in READERS:
        if reader.recognises(path):
            return reader, path
    choices = "".join(f"\n- {reader.expects}" for reader in READERS)
    raise MridError(f"data.path: {path} holds no data that mrid knows. Set it to one of these:{choices}")
