"""Counting the training reports' findings. Where most are normal, a decoder otherwise writes nothing else."""

from pathlib import Path

import pandas as pd

from mrid.text.labeler import RuleLabeler
from mrid.text.labels import NEGATIVE
from mrid.text.vocabulary import NO_FINDING
from mrid.training.samples import split_texts


def count_findings(pairs: pd.DataFrame, reports: pd.DataFrame, lexicon: Path | None) -> pd.DataFrame:
    """`image_id` and `findings`: how many the rule labeler finds positive or uncertain."""
    training = split_texts(pairs, reports, "train")
    counts = [
        sum(status != NEGATIVE and name != NO_FINDING for name, status in labels.findings.items())
        for labels in RuleLabeler(lexicon).label_many(training["text"])
    ]
    return training[["image_id"]].assign(findings=counts)
