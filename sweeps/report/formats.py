"""A table, and its Markdown, LaTeX and CSV forms. In each of them, text stays text."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from sweeps.report.words import printable
from sweeps.store.tables import to_csv


@dataclass
class Cell:
    text: str
    note: str = ""
    """Shown smaller, under the text: an interval, or a method's settings."""
    data: dict[str, Any] = field(default_factory=dict)
    """The unrounded values behind it, by CSV column."""
    bar: float | None = None
    """A share from 0 to 1, which the page draws."""


@dataclass
class Table:
    rows: list[dict[str, Cell]]
    """Every row has the same columns, by title."""
    text_columns: tuple[str, ...] = ("Task", "Method", "Verdict", "Settings", "Cause")
    """Aligned left; the others hold numbers."""

    @property
    def titles(self) -> list[str]:
        return list(self.rows[0]) if self.rows else []

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {name: value for cell in row.values() for name, value in cell.data.items()}
            for row in self.rows
        )

    def csv(self) -> str:
        return to_csv(self.frame()).decode()

    def markdown(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return f"| {' | '.join(cells)} |\n"

        def joined(cell: Cell) -> str:
            return markdown_text(f"{cell.text} ({cell.note})" if cell.note else cell.text)

        rule = (":--" if title in self.text_columns else "--:" for title in self.titles)
        body = (line(map(joined, row.values())) for row in self.rows)
        return line(map(markdown_text, self.titles)) + line(rule) + "".join(body)

    def latex(self) -> str:
        """Return a `tabular` for \\input. It needs the booktabs package and nothing else."""

        def line(cells: Iterable[str], style: str = "") -> str:
            # The braces keep a leading [ or * from being read as an argument of the \\ before.
            return " & ".join(f"{{{style}{latex_text(cell)}}}" for cell in cells) + r" \\"

        titles = [title for title in self.titles if title != "Median"]  # to fit a page's width
        aligned = dict.fromkeys(self.text_columns, "l") | {"Cause": "p{5cm}"}
        columns = "".join(aligned.get(title, "r") for title in titles)
        lines = [
            rf"\begin{{tabular}}{{@{{}}{columns}@{{}}}}",
            r"\toprule",
            line(titles),
            r"\midrule",
        ]
        for cells in ([row[title] for title in titles] for row in self.rows):
            lines.append(line(cell.text for cell in cells))
            if any(cell.note for cell in cells):
                lines[-1] += "[-2pt]"
                lines.append(line((cell.note for cell in cells), r"\scriptsize ") + "[2pt]")
        opening = [r"% Needs \usepackage{booktabs}.", r"{\small\setlength{\tabcolsep}{4pt}%"]
        return "\n".join([*opening, *lines, r"\bottomrule", r"\end{tabular}}", ""])


_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": "{}`",
}
_ACCENTS = "\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327"


def _latex_character(character: str) -> str:
    if character.isascii() or character in "ßæÆøØœŒłŁ":
        return _LATEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if ord(character) < 0x180 and parts[0].isascii() and parts[1] in _ACCENTS:
        return character
    if character in "αβγδεζηθικλμνξπρστυφχψω":
        return f"$\\{unicodedata.name(character).split()[-1].lower().replace('lamda', 'lambda')}$"
    return f"[U+{ord(character):04X}]"  # pdflatex stops at a character that it has no font for


def latex_text(text: str) -> str:
    escaped = "".join(map(_latex_character, printable(text)))
    escaped = re.sub(r"(?<![^ ])-(?=\d)", "$-$", escaped)
    return re.sub("-(?=-)", "-{}", escaped)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", printable(text))
