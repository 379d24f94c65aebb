"""The optional stage before the curriculum: a stand-in for KIA, the single-image model that the paper starts from."""

from mrid.params.schema import Params
from mrid.project import paths


def main(params: Params) -> None:
    if params.stage0.is_skipped:
        paths.SINGLE_IMAGE_MODEL.mkdir(parents=True, exist_ok=True)
        (paths.SINGLE_IMAGE_MODEL / "NOT_TRAINED.txt").write_text("stage0 is set to no steps.\n")
        return
    from stages._pretraining import pretrain  # PyTorch takes seconds to import.

    pretrain(params)
