"""Folders for unfinished training. DVC deletes a stage's outputs before it runs, so these lie apart from them."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import reduce
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import Timeout

from mrid.files import digest_contents, lock_of, locked, write_text
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.declared import WHOLE_FILE, listed_params, read_stages
from mrid.project.outside_files import remembered_digests

if TYPE_CHECKING:
    from mrid.distributed import DistributedContext

STARTED, FINISHED = "started", "finished"


def stage_fingerprint(stage: str, params: Params) -> str:
    """Of everything that `dvc.yaml` says the stage depends on: data, code and parameters."""
    declared = read_stages(paths.PIPELINE)[stage]
    values, deps = [], list(map(Path, declared["deps"]))
    for file, key in listed_params(declared):
        if file == paths.PARAMS and key != WHOLE_FILE:
            values.append(reduce(dict.__getitem__, key.split("."), params.model_dump()))
        else:
            deps.append(file)
    # The packed images are many gigabytes, so each of their files is read only until it has been hashed once.
    images = list(remembered_digests(paths.IMAGES.resolve())) if paths.IMAGES in deps else []
    inputs = digest_contents(dep for dep in deps if dep != paths.IMAGES), images
    return sha256(json.dumps([values, inputs]).encode()).hexdigest()[:16]


@contextmanager
def resume_folder(stage: str, params: Params, distributed: "DistributedContext") -> Iterator[Path]:
    """This run's folder, which no other run can enter until the block ends."""
    with ExitStack() as held:
        found = []
        if distributed.is_main_process:
            found = [paths.state_folder("resume") / f"{stage}-{stage_fingerprint(stage, params)}"]
            held.enter_context(locked(found[0], f"running {stage} on the same inputs"))
            _begin(found[0], stage)
        (folder,) = distributed.gather_objects(found)
        yield folder
        if distributed.is_main_process:
            (folder / FINISHED).touch()


def _begin(folder: Path, stage: str) -> None:
    from mrid.training.checkpoint import CURVE_NOTE  # most stages need no PyTorch

    (folder / STARTED).touch()
    if stage in paths.CURVE_FILES:
        write_text(folder / CURVE_NOTE, str(paths.CURVE_FILES[stage]))


def forget_finished(except_stage: str) -> None:
    """A finished stage keeps its checkpoint until another has run, by when DVC has recorded its outputs."""
    for marker in list(paths.state_folder("resume").glob(f"*/{FINISHED}")):
        if not marker.parent.name.startswith(f"{except_stage}-"):
            with suppress(Timeout), lock_of(marker.parent).acquire(blocking=False):
                shutil.rmtree(marker.parent, ignore_errors=True)
