"""Columns of the user's own in a manifest, such as a severity score, as numbers for a plugin's objective."""

from collections.abc import Collection, Mapping

import pandas as pd

from mrid.errors import MridError
from mrid.files import write_parquet
from mrid.sources.cells import plain_numbers, user_columns
from mrid.sources.source import Problems, Source
from mrid.tables.frames import differs_within
from mrid.tables.header import column_names
from mrid.workspace import Workspace


def store_own_columns(workspace: Workspace, source: Source, by_stage: Mapping[str, Collection[str]]) -> None:
    """A file for each stage, so that editing a column reruns just the stages whose objectives read it."""
    for stage, names in by_stage.items():
        write_parquet(workspace.own_columns(stage), read_own_columns(source, names).reset_index())


def read_own_columns(source: Source, names: Collection[str]) -> pd.DataFrame:
    """A row for each image, by its id, with NaN for no value. A blank takes what its study's other rows agree on."""
    if not names:
        return pd.DataFrame(index=pd.Index([], dtype="str", name="image_id"))
    cells, problems = source.cells, Problems()
    if cells is None:
        raise MridError(f"A plugin reads the column `{min(names)}`, and only a manifest has columns of your own.")
    headers, films = column_names(list(cells.columns), list(names)), cells[["image_id", "study_id"]]
    table = pd.DataFrame(index=cells.index)
    for name in sorted(names):
        if headers.count(name) != 1:
            listed = ", ".join(f"`{one}`" for one in cells.columns.difference(films.columns))
            problems.add(f"{source.name} needs one column named `{name}`, which a plugin reads. It has {listed}.")
            continue
        written = user_columns(cells.iloc[:, [headers.index(name)]].set_axis(["cell"], axis=1), ["cell"])["cell"]
        values = plain_numbers(written)
        faults = {
            "is not a plain number. Write it like 3, -2 or 1250.5, or leave it blank": (written != "") & values.isna(),
            "differs between rows of one image. Keep one row for each": differs_within(values, films["image_id"]),
        }
        problems.add_rows(source.name, {f"`{name}` in {{}} {fault}.": at for fault, at in faults.items()})
        if (written == "").all():
            problems.add(f"{source.name}: `{name}`, which a plugin reads, is blank in every row. Fill it in.")
        agreed = values.groupby(films["study_id"]).transform("first").mask(differs_within(values, films["study_id"]))
        table[name] = values.fillna(agreed)
    problems.raise_any()
    return table.groupby(films["image_id"]).first()
