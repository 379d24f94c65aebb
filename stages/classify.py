"""Classify the evaluated split's progression labels in every setting, and compare MS-CXR-T's sentences."""

import pandas as pd

from mrid.files import write_table
from mrid.images.store import ImageStore
from mrid.inference.pair_runner import PairRunner
from mrid.inference.predictor import Predictor
from mrid.inference.tables import classify_labels, compare_sentences
from mrid.model.bundle import Bundle
from mrid.model.world import join_world
from mrid.params.model import GenerateParams
from mrid.params.schema import Params
from mrid.project import paths


def main(params: Params) -> None:
    world, split = join_world(params.runtime.device), params.evaluate.split
    folders = {"zero_shot": paths.TRAINED_MODEL} | {f.name: f for f in sorted(paths.CLASSIFIERS.glob("*/"))}
    how = GenerateParams(batch_size=params.generate.batch_size)
    predictors = {setting: Predictor(Bundle.load(folder), world.device, how) for setting, folder in folders.items()}
    runner = PairRunner(predictors["zero_shot"], ImageStore(paths.IMAGES).read, world)
    labels = pd.read_parquet(paths.LABELS)
    progression = classify_labels(runner, predictors, labels[labels["split"] == split])
    if world.is_first:
        write_table(paths.PROGRESSION, progression)
        # MS-CXR-T is a test set and nothing else.
        sentences = pd.read_parquet(paths.SOURCE / "labels/sentences.parquet").iloc[: None if split == "test" else 0]
        write_table(paths.SIMILARITY, compare_sentences(predictors["zero_shot"], sentences))
