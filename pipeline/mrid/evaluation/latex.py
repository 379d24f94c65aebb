"""A table for a paper."""

import pandas as pd


def latex_table(table: pd.DataFrame, caption: str, left_columns: int) -> str:
    """Every cell, heading and the caption are text, never commands. A wide table shrinks to the page."""
    tabular = table.to_latex(index=False, escape=True, column_format=("l" * left_columns).ljust(table.shape[1], "r"))
    escaped = pd.DataFrame([caption]).style.format(escape="latex").hide().hide(axis="columns").to_string()
    return (
        "% Needs \\usepackage{booktabs,graphicx}.\n\\begin{table*}\n\\centering\n"
        f"\\caption{{{escaped.strip()}}}\n"
        f"\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n{tabular}}}\n\\end{{table*}}\n"
    )
