"""The same pairs with the wrong films, to show whether a model's answer comes from comparing them."""

import pandas as pd


def control_pairs(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each row of `pairs` once per `control`, with the films to give the model in `shown` and `shown_prior`."""
    current, prior = pairs["image_id"], pairs["prior_image_id"]
    shown = {"same_image": (current, current), "swapped": (prior, current)}
    if pairs["patient_id"].nunique() > 1:
        shown["wrong_prior"] = (current, _another_patients_prior(pairs))
    return pd.concat([pairs.assign(control=name, shown=a, shown_prior=b) for name, (a, b) in shown.items()])


def _another_patients_prior(pairs: pd.DataFrame) -> pd.Series:
    """The next patient's, whose features are about to be needed anyway. A film gets the same one in every row."""
    priors = pairs.groupby("patient_id")["prior_image_id"].unique()
    donors = dict(zip(priors.index, [*priors.iloc[1:], priors.iloc[0]], strict=True))
    turns = pairs.groupby("patient_id")["image_id"].transform(lambda films: films.factorize()[0])
    chosen = [
        donors[patient][turn % len(donors[patient])] for patient, turn in zip(pairs["patient_id"], turns, strict=True)
    ]
    return pd.Series(chosen, index=pairs.index, dtype="str")
