"""Fitting the feature basis on training films."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor

from mrid.console import track
from mrid.devices import to_device
from mrid.model.feature_basis import FeatureBasis
from mrid.seeds import stable_hash
from mrid.training.features import FeatureSource

MOST_STUDIES, FILMS_FOR_COMPONENTS, BATCH_SIZE = 4096, 512, 32


def fit_basis(basis: FeatureBasis, films: FeatureSource, training: pd.DataFrame, device: torch.device) -> None:
    """`training` has the training split's rows of the pairs table. A large one is sampled by patient."""
    order = training["patient_id"].map(stable_hash).argsort(kind="stable")
    studies = training.iloc[order[:MOST_STUDIES]]
    patients = pd.concat([studies.set_index(film)["patient_id"] for film in ("image_id", "prior_image_id")])
    patients = patients[patients.index.notna() & ~patients.index.duplicated()]
    paired = studies.dropna(subset="prior_image_id")
    pairs = [torch.from_numpy(patients.index.get_indexer(paired[film])) for film in ("image_id", "prior_image_id")]

    def two_views(batch: Sequence[tuple[str, str]]) -> Tensor:
        return films.encode(to_device(films.load_two_views(batch), device)).current.unflatten(0, (-1, 2)).cpu()

    chosen = list(patients.items())
    batches = [chosen[start : start + BATCH_SIZE] for start in range(0, len(chosen), BATCH_SIZE)]
    basis.fit_components(torch.cat([two_views(batch)[:, 1] for batch in batches[: FILMS_FOR_COMPONENTS // BATCH_SIZE]]))
    basis.fit_changes(map(two_views, track(batches, "Fitting the basis", len(batches))), torch.stack(pairs, dim=1))
