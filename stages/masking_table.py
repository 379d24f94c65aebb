"""Count document frequencies on the training split, for MRM's TF-IDF bins."""

from mrid.files import write_parquet
from mrid.params.schema import Params
from mrid.project import paths
from mrid.text.masking import masking_table
from mrid.training.samples import split_texts
from stages._studies import read_studies


def main(params: Params) -> None:
    training = split_texts(*read_studies(), "train")
    write_parquet(paths.MASKING, masking_table(training["text"]))
