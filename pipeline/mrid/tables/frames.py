"""What pandas lacks, or does too slowly for tables of MIMIC's size."""

from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def among(ids: pd.Series, others: Collection[str]) -> pd.Series:
    """`ids.isin(others)`, which pandas would do for strings by wrapping each of `others` in turn: seconds on MIMIC."""
    found = pc.is_in(pa.array(ids, pa.large_string()), pa.array(others, pa.large_string()))
    return pd.Series(found.to_numpy(zero_copy_only=False), ids.index)


def in_order_of(table: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """`table.sort_values(columns)`, which pandas would do by ranking each column whole: seconds on MIMIC."""
    keys = pa.Table.from_pandas(table[columns], preserve_index=False)
    return table.take(pc.sort_indices(keys, [(name, "ascending") for name in columns])).reset_index(drop=True)


def empty_table(columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({column: pd.Series(dtype="str") for column in columns})


def differs_within(values: pd.Series, groups: pd.Series) -> pd.Series:
    """For each row, whether its group has more than one value."""
    return values.groupby(groups).transform("nunique") > 1
