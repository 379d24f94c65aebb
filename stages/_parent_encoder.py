"""The image encoder of `model.start_from`, with heads for its own findings and the new cohort's."""

from pathlib import Path

import pandas as pd
import torch

from mrid.bundle.seen_films import read_seen_films, refuse_seen
from mrid.console import say
from mrid.errors import MridError
from mrid.findings.heads import carry_heads, joined_heads
from mrid.images.store import ImageStore
from mrid.model.image_encoder import ImageEncoder
from mrid.project import paths
from mrid.seeds import stable_hash
from mrid.sources.cohort.leaks import with_final_splits
from mrid.sources.stored import load_studies
from mrid.tables.frames import among
from stages._lexicon import own_vocabulary
from stages._taught import taught_heads

REMEDY = "They must not be in the val or test split of a project that starts from it. Move those patients to train."
REMEDY_FOR_VAL = "They must not be in the test split of a project that starts from it. Move those patients to val."


def check_scored_films(parent: Path) -> None:
    store, images = (
        ImageStore(paths.IMAGES),
        with_final_splits(load_studies(paths.SOURCE)[0], pd.read_parquet(paths.PAIRS)),
    )
    scored = images[images["split"].isin(["val", "test"]) & among(images["image_id"], store.ids)]
    seen = read_seen_films(parent / "model.safetensors")
    met_in, is_test = seen.splits_of(scored["image_id"], store.read), (scored["split"] == "test").to_numpy()
    refuse_seen(scored, met_in == "train", "trained", paths.TRAINED_ON, REMEDY)
    refuse_seen(scored, is_test & (met_in == "val"), "validated", paths.TRAINED_ON, REMEDY_FOR_VAL)
    for caution in seen.cautions:
        say(f"model.start_from: {caution}")


def parent_encoder(parent: Path, seed: int) -> ImageEncoder:
    encoder = ImageEncoder.load_saved(parent / paths.IMAGE_ENCODER.name)
    if encoder.heads:
        known, taught = encoder.heads.config, taught_heads()
        config = joined_heads(known, taught, own_vocabulary().observations.clinical)
        if not config.findings:
            raise MridError("The lexicon has none of the findings of model.start_from. Set findings.enabled to true.")
        if dropped := [name for name in known.findings if name not in config.findings]:
            say(f"The lexicon lacks the parent's {', '.join(dropped)}, which will not be predicted.")
        if kept := [name for name in config.findings if name not in taught.findings]:
            say(f"The parent's heads for {', '.join(kept)} are kept, and learn nothing from this cohort.")
        torch.manual_seed(stable_hash(seed, "heads"))
        encoder.heads = carry_heads(encoder.heads, config)
    return encoder
