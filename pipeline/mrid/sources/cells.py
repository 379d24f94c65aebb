"""The cells of a table that a user made."""

import pandas as pd

# What R, pandas, SQL and spreadsheets write for an empty cell.
PLACEHOLDERS = ("na", "n/a", "#n/a", "nan", "null", "<na>")


def user_columns(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Just these columns of a user's table, with "" for one that it lacks and for a cell such as NA."""
    table = table.reindex(columns=columns, fill_value="").astype("str")
    for name, cells in table.items():
        # An é stored in two ways must not make two patients. A file's name has to stay as it is on the disk.
        composed = cells if name == "image" else cells.str.normalize("NFC")
        table[name] = composed.mask(cells.str.lower().isin(PLACEHOLDERS), "")
    return table
