"""Write each training pair's report as it would read with the two films swapped (section 5.3)."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mrid.console import say, track
from mrid.files import write_json, write_parquet
from mrid.params.schema import Params
from mrid.project import paths
from mrid.reversal import rules
from mrid.reversal.assemble import reverse_training_pairs
from mrid.reversal.verify import Inversion
from mrid.text.language import language_problem
from mrid.text.reading.terms import Lexicon
from stages._lexicon import own_lexicon


def main(params: Params) -> None:
    lexicon = Lexicon(own_lexicon())

    def invert(sentences: Sequence[str]) -> Mapping[str, Inversion]:
        if params.reversal.backend == "rules":
            return {one: rules.invert(one, lexicon) for one in track(sentences, "Inverting sentences", len(sentences))}
        from mrid.reversal.llm import invert_all  # The openai client takes a second to import.

        return invert_all(sentences, params.reversal, paths.state_folder("llm"), lexicon)

    pairs = pd.read_parquet(paths.PAIRS, columns=["study_id", "prior_study_id", "split"])
    reports = pd.read_parquet(paths.REPORTS, columns=["study_id", "text"])
    left_out = {}
    if problem := language_problem(reports["text"].dropna(), own_lexicon()):
        say(f"No report is reversed, as none could be checked: {problem}.")
        pairs, left_out = pairs[:0], {"left_out": problem}
    reversal = reverse_training_pairs(pairs, reports, invert, lexicon)
    write_parquet(paths.REVERSED, reversal.reports)
    write_parquet(paths.REVERSAL_AUDIT, reversal.audit)
    write_json(paths.REVERSAL_SUMMARY, {"backend": params.reversal.backend, **reversal.summary, **left_out})
    say(f"Reversed {reversal.summary['accepted']:,} of {reversal.summary['candidates']:,} training pairs.")
