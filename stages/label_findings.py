"""Read each finding's state in the training and validation reports, and choose the heads that those can teach."""

import pandas as pd

from mrid.console import say
from mrid.errors import MridError
from mrid.files import write_json, write_parquet
from mrid.findings.labels import MIN_EXAMPLES, choose_heads, read_states, state_table
from mrid.params.schema import Params
from mrid.sources.lexicon import own_lexicon
from mrid.sources.stored import is_from_labels
from mrid.text.copied import repeats_its_prior
from mrid.text.labeler import RuleLabeler
from mrid.text.language import REMEDY, language_problem
from mrid.training.samples import reversed_texts, split_texts
from mrid.training.start_from import parent_heads
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    # A parent's heads need the states even when they are not trained, since its decoder is given them.
    known = parent_heads(params, workspace)
    if not (params.findings.enabled or known):
        write_parquet(workspace.states, pd.DataFrame())
        write_parquet(workspace.reversed_states, pd.DataFrame())
        write_json(workspace.heads, None)
        return
    labeler, (pairs, reports) = RuleLabeler(own_lexicon(workspace)), workspace.read_studies()
    training, validation = (split_texts(pairs, reports, split) for split in ("train", "val"))
    if problem := language_problem(training["text"], own_lexicon(workspace)):
        raise MridError(
            f"The image encoder learns from the rule labeler's findings, but {problem}. {REMEDY} and set data.lexicon. "
            "To run without labels, set `findings.enabled: false` in params.yaml."
        )
    stated = read_states(pd.concat([training, validation]), labeler)
    # Sentences that were written from labels are never copies, however often they repeat.
    copied = (
        set() if is_from_labels(workspace.source) else set(pairs.loc[repeats_its_prior(pairs, reports), "image_id"])
    )
    if count := len(copied & stated.keys()):
        say(f"{count:,} reports are the same text as their prior's, so no direction is read from them.")
    tables = [state_table(studies, stated, stated, copied) for studies in (training, validation)]
    findings = labeler.observations.clinical
    least = workspace.limits.least(MIN_EXAMPLES) if workspace.limits else MIN_EXAMPLES
    heads = choose_heads(tables[0], len(training), findings, least) if params.findings.enabled else None
    swapped = reversed_texts(pairs, pd.read_parquet(workspace.reversed))
    swapped = swapped.rename(columns={"image_id": "prior_image_id", "prior_image_id": "image_id"})

    write_parquet(workspace.states, pd.concat(tables))
    write_parquet(workspace.reversed_states, state_table(swapped, read_states(swapped, labeler), stated))
    write_json(workspace.heads, heads.model_dump() if heads else None)
    if heads is None:
        return
    say(f"Heads for {', '.join(heads.findings)}; {len(heads.with_direction)} of them learn a direction.")
    if rare := [name for name in findings if name not in heads.findings + (known.findings if known else ())]:
        say(f"The training reports have too few examples of {', '.join(rare)}, which will not be predicted.")
