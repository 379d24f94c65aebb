"""Choose each study's frontal image and its prior, and account for everything left out."""

from mrid.console import say
from mrid.params.schema import Params
from mrid.sources.cohort.build import Policy, build_cohort
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    pairs, _ = build_cohort(params, workspace, Policy(trains=True))
    say(f"{len(pairs):,} studies, {pairs['prior_study_id'].count():,} with a prior. Exclusions: {workspace.cohort}")
