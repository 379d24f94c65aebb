"""Tables as LaTeX."""

from collections.abc import Iterable, Sequence

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


def latex_table(
    caption: str, headings: Sequence[str], groups: Iterable[Iterable[Sequence[str]]], left_columns: int
) -> str:
    """A rule goes above each group of rows."""
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{caption.translate(ESCAPES)}}}",
        r"\resizebox{\linewidth}{!}{%",
        rf"\begin{{tabular}}{{{('l' * left_columns).ljust(len(headings), 'r')}}}",
        r"\toprule",
        _row(headings),
    ]
    for rows in groups:
        lines += [r"\midrule", *map(_row, rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}", r"\end{table*}", ""])


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cell.translate(ESCAPES) for cell in cells) + r" \\"
