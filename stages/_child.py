"""A project's model as it starts from the one that `model.start_from` names."""

import pandas as pd

from mrid.bundle.bundle import Bundle
from mrid.bundle.schema import Ancestor
from mrid.console import say
from mrid.findings.heads import NO_HEADS, not_taught
from mrid.model.building import carry_network, extend_tokenizer
from mrid.params.schema import Params
from mrid.project import paths
from mrid.text.tokenizer import ReportTokenizer
from stages._lexicon import own_vocabulary
from stages._models import describe_bundle
from stages._taught import taught_heads


def child_bundle(parent: Bundle, params: Params, training: pd.DataFrame, state_findings: tuple[str, ...]) -> Bundle:
    tokenizer = parent.tokenizer
    # A pretrained BERT's word pieces spell any word. A counted vocabulary would spell a new one letter by letter.
    if parent.network.config.text_pre_norm:
        texts, most = training["text"], params.model.vocabulary_size
        own = ReportTokenizer.from_texts(texts, most, own_vocabulary(), training["patient_id"])
        tokenizer = extend_tokenizer(tokenizer, own)
        say(f"The vocabulary gains {len(tokenizer) - len(parent.tokenizer):,} tokens from the training reports.")
    network = carry_network(parent.network, params.model, len(tokenizer), state_findings)
    bundle = describe_bundle(network, tokenizer, params, training, paths.IMAGE_ENCODER)
    bundle.objective_weights = parent.objective_weights
    bundle.seen_films |= parent.seen_films

    record = parent.record
    ancestor = Ancestor(**record.model_dump(include={"source", "studies", "pairs"}), weights=parent.weights_digest())
    inherited = not_taught(bundle.heads or NO_HEADS, taught_heads())
    drawn = tuple(name for name in inherited if record.source == "phantom" or name in record.phantom_findings)
    bundle.record = bundle.record.model_copy(update={"lineage": (ancestor, *record.lineage), "phantom_findings": drawn})
    return bundle
