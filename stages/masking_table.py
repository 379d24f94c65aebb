"""Count document frequencies on the training split, for MRM's TF-IDF bins."""

import pandas as pd

from mrid.files import write_table
from mrid.params.schema import Params
from mrid.project import paths
from mrid.text.masking import masking_table
from mrid.training.samples import split_texts


def main(params: Params) -> None:
    training = split_texts(pd.read_parquet(paths.PAIRS), pd.read_parquet(paths.REPORTS), "train")
    write_table(paths.MASKING, masking_table(training["text"]))
