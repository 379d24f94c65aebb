"""The one renderer of a table: for the terminal, for a paper and for a spreadsheet."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd
from rich import box, console, table

from mrid.evaluation.bootstrap import Estimate

Cell = str | float | None

ABSENT = "-"
VALUE, DIFFERENCE = ".3f", "+.3f"
ROOMY_COLUMNS = 6
# Braces end a command's name, and keep `\\` or a rule from taking a row's first [ or * as its argument.
SYMBOLS = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': r"\texttt{\char34}",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    **dict(zip("ßæÆœŒøØłŁ", (f"\\{name}{{}}" for name in ("ss", "ae", "AE", "oe", "OE", *"oOlL")), strict=True)),
}
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


@dataclass(frozen=True)
class Table:
    """Cells are text, or numbers for a CSV. `notes` follow the table in a terminal, and are its caption in LaTeX."""

    headings: Sequence[str]
    lines: Sequence[Sequence[Cell]]
    left_columns: int = 1
    notes: Sequence[str] = ()

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Cell]]) -> Self:
        headings = list(dict.fromkeys(heading for record in records for heading in record))
        return cls(headings, [list(map(record.get, headings)) for record in records])

    def print(self) -> None:
        """As wide as it needs to be: a narrow terminal must not cut a number short."""
        shown = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=len(self.headings) > ROOMY_COLUMNS)
        for place, heading in enumerate(self.headings):
            shown.add_column(heading, justify="left" if place < self.left_columns else "right")
        for line in self.lines:
            shown.add_row(*map(str, line))
        console.Console(markup=False, emoji=False, highlight=False, width=10_000).print(shown)
        for note in self.notes:
            print(note)

    def as_latex(self, *title: str) -> str:
        """Every cell, heading and the caption are text, never commands. A wide table shrinks to the page."""
        cells = pd.DataFrame(self.lines, columns=list(map(escape, self.headings))).map(escape)
        tabular = cells.to_latex(index=False, column_format=("l" * self.left_columns).ljust(len(self.headings), "r"))
        return (
            "% Needs \\usepackage{booktabs,graphicx}.\n\\begin{table*}\n\\centering\n"
            f"\\caption{{{escape(' '.join([*title, *self.notes]))}}}\n"
            f"\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n{tabular}}}\n"
            "\\end{table*}\n"
        )

    def as_csv(self) -> str:
        return pd.DataFrame(self.lines, columns=self.headings).to_csv(index=False, float_format="%.4f")


def number_text(number: float | None, form: str = VALUE) -> str:
    return ABSENT if pd.isna(number) else f"{number:{form}}"


def interval_text(estimate: Estimate, form: str = VALUE) -> str:
    return "no interval" if estimate["low"] is None else f"{estimate['low']:{form}} to {estimate['high']:{form}}"


def side_by_side(estimate: Estimate | None, form: str = VALUE) -> list[str]:
    """A value and its interval, as two cells."""
    return [f"{estimate['value']:{form}}", interval_text(estimate, form)] if estimate else [ABSENT, ""]


def value_and_brackets(estimate: Estimate | None, form: str = VALUE) -> tuple[str, str]:
    """A value, and the interval that a paper sets below it."""
    if not estimate:
        return ABSENT, ""
    brackets = "" if estimate["low"] is None else f"({estimate['low']:{form}}, {estimate['high']:{form}})"
    return f"{estimate['value']:{form}}", brackets


def stacked(
    labels: Sequence[str], estimates: Sequence[Estimate | None], form: str, interval_label: str = ""
) -> Iterator[list[str]]:
    """A line of values, and one of their intervals if there are any, so that the table fits a page's width."""
    values, intervals = zip(*(value_and_brackets(estimate, form) for estimate in estimates), strict=True)
    yield [*labels, *values]
    if any(intervals):
        yield [*[""] * (len(labels) - 1), interval_label, *intervals]


def escape(text: object) -> str:
    """As ASCII that any LaTeX compiles with no package. A character that its fonts lack is given by its code point."""
    line = unicodedata.normalize("NFC", " ".join(str(text).split()))
    return "".join(map(_character, re.sub(r"(?<![\w%)+-])-(?=\d)", "\N{MINUS SIGN}", line)))


def _character(character: str) -> str:
    if character in SYMBOLS:
        return SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
