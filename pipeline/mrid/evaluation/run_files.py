"""A workspace's predictions in, and its scores and run reports out."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from mrid.console import say
from mrid.evaluation.bootstrap import Bootstrap
from mrid.evaluation.published import DROPPED_FILE
from mrid.evaluation.report.render import Aggregates, write_private, write_public
from mrid.evaluation.runs.cases import CASES_FILE
from mrid.evaluation.runs.outputs import RunOutputs
from mrid.evaluation.runs.run_evaluation import RunEvaluation
from mrid.evaluation.scorer import Scorer
from mrid.files import read_json, write_json
from mrid.images.store import ImageStore
from mrid.model.config import SHARED_STACK
from mrid.params.schema import Params
from mrid.sources.lexicon import own_lexicon
from mrid.workspace import Workspace


def score_run(
    params: Params, workspace: Workspace, constants_from: str = "train", protocol: Mapping[str, str] | None = None
) -> None:
    """`protocol` is what else a reader of the scores should know."""
    scorer = Scorer.from_params(params.evaluate, params.runtime.device, workspace.project, own_lexicon(workspace))
    tables = RunOutputs(
        pairs=pd.read_parquet(workspace.pairs),
        reports=workspace.read_texts(),
        predictions=pd.read_parquet(workspace.predictions),
        controls=pd.read_parquet(workspace.controls),
        published=pd.read_parquet(workspace.published_predictions),
        published_dropped=read_json(workspace.published / DROPPED_FILE),
        progression=pd.read_parquet(workspace.progression),
        findings=pd.read_parquet(workspace.findings),
        similarity=pd.read_parquet(workspace.similarity),
        retrieval=pd.read_parquet(workspace.retrieval),
        constants_from=constants_from,
    )
    source = read_json(workspace.cohort)["source"]
    bootstrap = Bootstrap(params.evaluate.resamples, params.seed)
    run = RunEvaluation(tables, params.evaluate.split, source, scorer, bootstrap)
    run.details["protocol"] |= protocol or {}
    network = read_json(workspace.scored_model / "config.json")["network"]  # Loading the bundle would import PyTorch.
    run.details["state_tokens"] = bool(network.get("state_findings"))
    if (decoder := network.get("decoder", SHARED_STACK)) != SHARED_STACK:
        run.details["decoder"] = decoder

    write_json(workspace.metrics, run.headline)
    write_json(workspace.evaluation, run.details)
    run.scores.save(workspace.scores)
    write_json(workspace.scores / CASES_FILE, run.cases)
    for task, scored in run.details["reports"].items():
        if count := scored.get("truncated"):
            say(f"{count:,} of the {scored['cohort']['count']:,} {task} reports stop at the token limit.")
    for name, reason in run.left_out.items():
        say(f"Left out {name}: {reason}.")


def write_run_reports(workspace: Workspace, reversal: dict[str, Any], curves: dict[str, pd.DataFrame]) -> None:
    """One form with patients' cases, and one that is safe to publish."""
    aggregates = Aggregates(read_json(workspace.evaluation), read_json(workspace.cohort), reversal, curves)
    write_public(workspace.public_report, aggregates)
    cases = read_json(workspace.scores / CASES_FILE)
    write_private(workspace.private_report, aggregates, cases, ImageStore(workspace.images), workspace.explanations)
