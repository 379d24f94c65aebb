"""Each film's time, prior and indication, if the model reads more than two films."""

import pandas as pd

from mrid.console import say
from mrid.errors import MridError
from mrid.files import write_parquet
from mrid.params.schema import Params
from mrid.sources.cohort.build import Listing
from mrid.sources.cohort.pairs import build_timeline
from mrid.sources.reports import with_indications
from mrid.sources.stored import load_reports
from mrid.workspace import Workspace


def main(params: Params, workspace: Workspace) -> None:
    if not params.model.reads_clinical_context:
        write_parquet(workspace.timeline, pd.DataFrame())
        return
    reports = with_indications(load_reports(workspace.source), pd.read_parquet(workspace.reports))
    listing = Listing.read(workspace)
    films = build_timeline(listing.images, listing.readable, reports)
    # A parent that reads intervals cannot be told not to, and takes them as unknown.
    if params.model.intervals and not params.model.start_from and films["time"].isna().all():
        raise MridError("model.intervals needs dates, and this cohort has none. Set it to false.")
    write_parquet(workspace.timeline, films)
    counts = {
        "have a prior": films["prior_image_id"].count(),
        "have an indication": films["indication"].count(),
        "repeat their prior's report, which is then no context": (
            films["text"] == films["prior_image_id"].map(films.set_index("image_id")["text"])
        ).sum(),
    }
    say(f"Of {len(films):,} films, " + "; ".join(f"{count:,} {what}" for what, count in counts.items()) + ".")
