"""What lies outside DVC's sight, and a stage reads by name: local weights, R2Gen's annotation, a served LLM."""

import json
from collections.abc import Iterator
from hashlib import file_digest, sha256
from pathlib import Path
from typing import Any

from mrid.files import write_text
from mrid.locations import locate_weights
from mrid.params.schema import Params
from mrid.project import paths
from mrid.project.start_from import ADDITIONS, equalizes_all

READ_BY = {
    "model.start_from": ("check_weights", "label_findings", "stage0", "train_encoder", "initialise"),
    "model.image_encoder": ("check_weights", "stage0", "train_encoder"),
    "model.text_encoder": ("check_weights", "stage0", "initialise"),
    "evaluate.chexbert": ("check_weights", "evaluate"),
    "evaluate.chexbert_base": ("check_weights", "evaluate"),
    "evaluate.annotation": ("published_cohorts",),
}
# A parent settles these values for these stages. DVC sees only the ones that `params.yaml` has.
PREPARED_FOR_PARENT = ("pack_images", "published_cohorts", "build_timeline", "encode_images")
INHERITED: dict[str, Any] = {"images": {"size", "crop"}, "model": set(ADDITIONS)}


def outside_digests(params: Params) -> dict[str, dict[str, str]]:
    """For each stage, a digest of the contents of each local file or folder that its parameters name."""
    digests: dict[str, dict[str, str]] = {}
    for key, stages in READ_BY.items():
        block, name = key.split(".")
        value = getattr(getattr(params, block), name)
        if value and (path := Path(locate_weights(value, paths.project_root()))).is_absolute():
            digest = sha256(json.dumps(list(remembered_digests(path))).encode()).hexdigest()[:16]
            for stage in stages:
                digests.setdefault(stage, {})[key] = digest
    if params.model.start_from:
        inherited = json.dumps([params.model_dump(include=INHERITED), equalizes_all(params)])
        for stage in PREPARED_FOR_PARENT:
            digests.setdefault(stage, {})["model.start_from"] = sha256(inherited.encode()).hexdigest()[:16]
    if params.reversal.backend == "llm":
        from mrid.reversal.llm.server import served_model

        served = served_model(params.reversal, paths.state_folder("llm"))
        digests["reverse"] = {"reversal.model": sha256(json.dumps(served).encode()).hexdigest()[:16]}
    return digests


def remembered_digests(path: Path) -> Iterator[tuple[str, str]]:
    for file in (path, *sorted(path.rglob("*"))):
        inner = file.relative_to(path)
        if file.is_file() and not any(part.startswith(".") for part in inner.parts):  # a clone's .git, say
            yield inner.as_posix(), _remembered_digest(file)


def _remembered_digest(file: Path) -> str:
    """Gigabytes are not read on every run. The change time moves even when a copy keeps the modification time."""
    status = file.stat()
    stamp = repr((str(file), status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns))
    note = paths.state_folder("digests") / sha256(stamp.encode()).hexdigest()
    if not note.is_file():
        with file.open("rb") as opened:
            write_text(note, file_digest(opened, "sha256").hexdigest())
    return note.read_text(encoding="utf-8")
