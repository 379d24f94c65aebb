"""What lies outside DVC's sight, and a stage reads by name: local weights, R2Gen's annotation, a served LLM."""

import json
from collections.abc import Iterator
from hashlib import file_digest, sha256
from pathlib import Path

from mrid.files import write_text
from mrid.hub import locate_weights
from mrid.params.schema import Params
from mrid.project import paths

READ_BY = {
    "model.image_encoder": ("check_weights", "stage0", "train_encoder"),
    "model.text_encoder": ("check_weights", "stage0", "initialise"),
    "evaluate.chexbert": ("check_weights", "evaluate"),
    "evaluate.chexbert_base": ("check_weights", "evaluate"),
    "evaluate.annotation": ("published_cohorts",),
}


def outside_digests(params: Params) -> dict[str, dict[str, str]]:
    """For each stage, a digest of the contents of each local file or folder that its parameters name."""
    digests: dict[str, dict[str, str]] = {}
    for key, stages in READ_BY.items():
        block, name = key.split(".")
        value = getattr(getattr(params, block), name)
        if value and (path := Path(locate_weights(value, paths.project_root()))).is_absolute():
            digest = sha256(json.dumps(list(_contents(path))).encode()).hexdigest()[:16]
            for stage in stages:
                digests.setdefault(stage, {})[key] = digest
    if params.reversal.backend == "llm":
        from mrid.reversal.llm.served import served_model

        served = served_model(params.reversal, paths.state_folder("llm"))
        digests["reverse"] = {"reversal.model": sha256(json.dumps(served).encode()).hexdigest()[:16]}
    return digests


def _contents(path: Path) -> Iterator[tuple[str, str]]:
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
