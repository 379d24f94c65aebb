"""Groups of studies, by a column of the user's references."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from mrid.errors import MridError
from mrid.evaluation.report_table import PREDICTION_COLUMNS, REFERENCE_COLUMNS
from mrid.files import Readable
from mrid.sources.cells import user_columns
from mrid.tables.header import column_names

BLANK = "(blank)"
MOST_GROUPS = 30
LONGEST_NAME = 100
PLAIN_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014\u2212", "''\"\"---")
# Their cells would become the names of groups, in a table that is made to be published.
PRIVATE_COLUMNS = ("study_id", "patient_id", *REFERENCE_COLUMNS, *PREDICTION_COLUMNS)


def grouping_columns(asked: Sequence[str], known: Sequence[str]) -> list[str]:
    """Spelled as `read_table` spells them."""
    columns = list(dict.fromkeys(column_names(list(asked), [*PRIVATE_COLUMNS, *known])))
    if "" in columns:
        raise MridError("--by takes the name of a column of the references, with a letter or a digit in it.")
    if private := [column for column in columns if column in PRIVATE_COLUMNS]:
        raise MridError(f"--by {private[0]} would make a group of each. For scores study by study, use --per-study.")
    return columns


def subgroups_of(path: Readable, rows: pd.DataFrame, columns: Sequence[str], studies: pd.Index) -> pd.DataFrame:
    """Each study's group under each column. A study whose rows differ is in a group such as `LL + PA`."""
    if missing := [column for column in columns if column not in rows]:
        raise MridError(f"{path} has no column named `{missing[0]}`. Give --by one of {', '.join(rows.columns)}.")
    rows, groups = rows[rows["study_id"].isin(studies)], pd.DataFrame(index=studies)
    for column, cells in user_columns(rows, list(columns)).items():
        names = pd.DataFrame({"study": rows["study_id"], "name": _usual_spelling(cells)}).query("name != ''")
        joined = names.drop_duplicates().sort_values("name").groupby("study")["name"].agg(" + ".join)
        groups[column] = joined.reindex(studies, fill_value=BLANK)
        if (count := groups[column].nunique()) > MOST_GROUPS:
            raise MridError(
                f"{path}: `{column}` has {count:,} different values, and --by takes at most {MOST_GROUPS}. "
                "Add a column that puts them into bands, such as decades of age, and give --by that one."
            )
        if groups[column].str.len().max() > LONGEST_NAME:
            raise MridError(
                f"{path}: `{column}` has values of over {LONGEST_NAME} characters. Give --by a column of short names."
            )
    return groups


def in_order(groups: pd.Series) -> list[str]:
    """Numbers by their size, so that `5-9` comes before `10-14`. The blank group is last."""
    names = pd.DataFrame({"name": groups.unique()})
    names["is_blank"] = names["name"] == BLANK
    names["text"] = names["name"].str.casefold().str.replace(r"(?<![\d.])\d+", lambda n: n[0].zfill(20), regex=True)
    return names.sort_values(["is_blank", "text"])["name"].tolist()


def one_line(name: str) -> str:
    """A name that is safe to print: a terminal would obey control characters."""
    return " ".join("".join(character if character.isprintable() else " " for character in name).split())


def _usual_spelling(cells: pd.Series) -> pd.Series:
    """`Male` and `male` are one group, under whichever is commoner. So are `1` and `1.0`."""
    names = cells.map(one_line)
    usual: dict[str, str] = {}
    for name, _ in Counter(sorted(names)).most_common():
        usual.setdefault(_plain(name), name)
    return names.map(lambda name: usual[_plain(name)])


def _plain(name: str) -> str:
    return re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", name).casefold().translate(PLAIN_PUNCTUATION))
