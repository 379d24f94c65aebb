"""An invented cohort of 12 patients, and runs that answer rightly on it with a chosen probability."""

from functools import cache
from random import Random

import pandas as pd

from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.labelers import Labelers
from mrid.evaluation.runs.outputs import RunOutputs
from mrid.evaluation.runs.run_evaluation import RunEvaluation
from mrid.evaluation.scorer import Scorer
from mrid.text.vocabulary import DIRECTIONS

BOOTSTRAP = Bootstrap(40)
FIRST = ["Mild edema.", "No edema.", "Small left effusion."]
SECOND = [
    "Edema has resolved. The left effusion is worse.",
    "New edema.",
    "Edema is unchanged. Small right effusion.",
]
labelers = cache(Labelers)


def studies():
    """Each patient has two. The first three patients are for training."""
    rows = [
        {
            "patient_id": f"p{patient}",
            "study_id": f"s{patient}-{visit}",
            "image_id": f"i{patient}-{visit}",
            "prior_study_id": f"s{patient}-0" if visit else None,
            "prior_image_id": f"i{patient}-0" if visit else None,
            "gap_days": 2.0 if visit else None,
            "split": "train" if patient < 3 else "test",
            "direction": ("improving", "worsening", "stable")[patient % 3] if visit else None,
            "text": (SECOND if visit else FIRST)[patient % 3],
        }
        for patient in range(15)
        for visit in (0, 1)
    ]
    return pd.DataFrame(rows)


def written(texts, skill, random, choices=(*FIRST, *SECOND, "Clear lungs. Clear lungs.")):
    return [text if random.random() < skill else random.choice(choices) for text in texts]


def outputs(skill, seed=0, state_tokens=False):
    random, table = Random(f"{skill} {seed}"), studies()
    test = table[table["split"] == "test"]
    paired = test.dropna(subset="prior_study_id")

    def directions(rows, skill):
        answers = written(rows["direction"], skill, random, DIRECTIONS)
        return {way: [0.1 + 0.7 * (answer == way) for answer in answers] for way in DIRECTIONS}

    tasks = pd.concat([paired.assign(task="lrrg"), test.assign(task="rrg")]).rename(columns={"text": "reference"})
    tasks = tasks.assign(prediction=written(tasks["reference"], skill, random), truncated=tasks["study_id"] == "s3-1")
    tasks["draft"] = written(tasks["prediction"], 0.5 if state_tokens else 1, random)
    controls = ("wrong_prior", "same_image", "swapped")
    settings = ("prompted" if state_tokens else "zero_shot", "supervised", "heads", "heads_wrong_prior", *controls)
    labels = paired.drop(columns=["prior_study_id", "gap_days", "split", "text"])
    heads = test[["patient_id", "study_id"]].assign(finding="edema", threshold=0.5, stated_direction=test["direction"])
    heads = heads.assign(probability=[round(random.random(), 2) for _ in test.index], **directions(test, skill))
    return RunOutputs(
        pairs=table.drop(columns=["direction", "text"]),
        reports=table[["study_id", "text"]],
        predictions=tasks,
        controls=pd.concat(
            paired.assign(control=name, prediction=written(paired["text"], 0.3, random)) for name in controls
        ),
        progression=pd.concat(
            labels.assign(setting=name, finding="edema", origin="rule_labeler", **directions(labels, skill))
            for name in settings
        ),
        findings=heads.assign(**{f"wrong_prior_{way}": chances for way, chances in directions(test, 0).items()}),
        retrieval=test[["patient_id"]].assign(report=range(len(test)), recalled=test.index % 3 > 0, guess=0.25),
    )


def evaluate(skill, seed=0, state_tokens=False):
    run = RunEvaluation(outputs(skill, seed, state_tokens), "test", "manifest", Scorer(labelers()), BOOTSTRAP)
    run.details["state_tokens"] = state_tokens
    run.scores.setting["lexicon"] = "any"  # So that a new word in the lexicon changes no golden file.
    return run


evaluated = cache(evaluate)
