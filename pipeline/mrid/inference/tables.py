"""A split's predictions, as the tables that evaluation reads."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mrid.images.store import as_pairs
from mrid.inference.controls import control_pairs
from mrid.inference.pair_runner import PairRunner, Seen
from mrid.inference.predictor import Predictor
from mrid.model.extensions.clinical_context import ClinicalContext
from mrid.model.extensions.timeline import Timeline
from mrid.text.vocabulary import DIRECTIONS

LABEL_COLUMNS = ["patient_id", "study_id", "image_id", "prior_image_id", "finding", "direction", "origin"]


def generate_reports(
    runner: PairRunner, studies: pd.DataFrame, timeline: Timeline | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions for both tasks, and for the controls. `studies` are rows of the pairs table, with `text`."""
    paired = studies.dropna(subset="prior_image_id")
    requests = pd.concat(
        [
            paired.assign(task="lrrg", shown=paired["image_id"], shown_prior=paired["prior_image_id"]),
            studies.assign(task="rrg", shown=studies["image_id"]),
            control_pairs(paired),
        ]
    ).sort_values("patient_id", kind="stable")
    written = runner.generate_reports(
        as_pairs(requests["shown"], requests["shown_prior"]), _backgrounds(requests, timeline)
    )
    requests = requests.assign(reference=requests["text"], prediction=written).sort_values(["task", "study_id"])
    is_control = requests["control"].notna()
    return (
        requests.loc[~is_control, ["task", "study_id", "reference", "prediction"]].astype("str"),
        requests.loc[is_control, ["control", "study_id", "prediction"]].astype("str"),
    )


def classify_labels(
    runner: PairRunner, predictors: Mapping[str, Predictor], labels: pd.DataFrame, timeline: Timeline | None = None
) -> pd.DataFrame:
    """Each label's probabilities under each setting. `zero_shot`'s model also answers the controls.

    The models share one frozen encoder, so `runner` encodes the films for all of them.
    """
    as_given = labels.assign(shown=labels["image_id"], shown_prior=labels["prior_image_id"])
    controls = control_pairs(labels).assign(setting=lambda rows: rows["control"])
    rows = pd.concat([*(as_given.assign(setting=setting) for setting in predictors), controls])
    rows = rows.sort_values("patient_id", kind="stable")

    def classify(seen: Seen) -> np.ndarray:
        return np.stack([model.classify(seen(model)) for model in predictors.values()], axis=1)

    answers = runner.map(
        classify, as_pairs(rows["shown"], rows["shown_prior"]), "Classifying", _backgrounds(rows, timeline)
    )
    model_of = {setting: index for index, setting in enumerate(predictors)}
    probabilities = [
        answer[model_of.get(setting, model_of["zero_shot"]), predictors["zero_shot"].prompts.findings.index(finding)]
        for answer, setting, finding in zip(answers, rows["setting"], rows["finding"], strict=True)
    ]
    table = rows[["setting", *LABEL_COLUMNS]].astype("str").reset_index(drop=True)
    table[list(DIRECTIONS)] = np.array(probabilities, dtype=float).reshape(-1, len(DIRECTIONS))
    return table.sort_values(["setting", "patient_id"], kind="stable")


def compare_sentences(predictor: Predictor, sentences: pd.DataFrame) -> pd.DataFrame:
    """The cosine similarity of each of MS-CXR-T's sentence pairs."""
    pairs = zip(sentences["sentence_1"], sentences["sentence_2"], strict=True)
    similarity = [float(predictor.embed_texts(pair).prod(axis=0).sum()) for pair in pairs]
    return sentences[["category", "subset"]].assign(similarity=np.array(similarity, dtype=float))


def _backgrounds(requests: pd.DataFrame, timeline: Timeline | None) -> list[ClinicalContext]:
    """A study that is shown no prior is told nothing of one."""
    if not timeline:
        return []
    pairs = as_pairs(requests["image_id"], requests["prior_image_id"].where(requests["shown_prior"].notna()))
    known = (timeline.background(*pair) for pair in pairs)
    return [
        one if pd.isna(kind) else one.for_other_films() for one, kind in zip(known, requests["control"], strict=True)
    ]
