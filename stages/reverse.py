"""Write each training pair's report as it would read with the two films swapped (section 5.3)."""

from collections.abc import Iterable, Sequence
from functools import partial

import pandas as pd

from mrid.console import say
from mrid.files import write_json, write_parquet
from mrid.params.schema import Params
from mrid.reversal import rules
from mrid.reversal.assemble import reverse_training_pairs
from mrid.reversal.verify import Inversion
from mrid.sources.lexicon import own_lexicon
from mrid.text.language import language_problem
from mrid.text.reading.terms import Lexicon
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    lexicon = Lexicon(own_lexicon(workspace))
    about: dict[str, str] = {"backend": params.reversal.backend}

    def ask_llm(sentences: Sequence[str]) -> Iterable[Inversion]:
        from mrid.reversal.llm import invert_all  # The openai client takes a second to import.

        inversions = invert_all(sentences, params.reversal, workspace.state("llm"), lexicon)
        return [inversions[one] for one in sentences]

    pairs = pd.read_parquet(workspace.pairs, columns=["study_id", "prior_study_id", "split"])
    reports = workspace.read_texts()
    left_out = {}
    if problem := language_problem(reports["text"].dropna(), own_lexicon(workspace)):
        say(f"No report is reversed, as none could be checked: {problem}.")
        pairs, left_out = pairs[:0], {"left_out": problem}
    if params.reversal.backend == "rules":
        by_rules = partial(map, partial(rules.invert, lexicon=lexicon))
        reversal = reverse_training_pairs(pairs, reports, by_rules, lexicon, params.runtime.workers)
    else:
        from mrid.reversal.llm.server import connect

        reversal = reverse_training_pairs(pairs, reports, ask_llm, lexicon)
        with connect(params.reversal, workspace.state("llm"), asks=False) as served:
            about["weights"] = served.digest
    write_parquet(workspace.reversed, reversal.reports)
    write_parquet(workspace.reversal_audit, reversal.audit)
    write_json(workspace.reversal_summary, about | reversal.summary | left_out)
    say(f"Reversed {reversal.summary['accepted']:,} of {reversal.summary['candidates']:,} training pairs.")
