"""Count document frequencies on the training split, for MRM's TF-IDF bins."""

from mrid.files import write_parquet
from mrid.params.schema import Params
from mrid.text.masking import masking_table
from mrid.training.samples import split_texts
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    training = split_texts(*workspace.read_studies(), "train")
    write_parquet(workspace.masking, masking_table(training["text"]))
