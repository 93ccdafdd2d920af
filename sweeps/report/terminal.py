"""The table of methods and the verdict, for a terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sweeps.report import tables, words
from sweeps.report.cautions import cautions
from sweeps.report.comparisons import Comparison
from sweeps.report.verdicts import caveats, verdict

_LEFT_TO_THE_PAGE = ("Median", "P(better)")


def _text(text: str, style: str = "") -> Text:
    """A Text, unlike a str, is never read as markup."""
    return Text(words.printable(text), style)


def _table(comparison: Comparison) -> Table:
    source = tables.results(comparison)
    titles = [title for title in source.titles if title not in _LEFT_TO_THE_PAGE]
    if not any(row["Verdict"].text for row in source.rows):
        titles.remove("Verdict")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for title in titles:
        heading = _text(title.removesuffix(" return") if title == "Mean return" else title)
        left = title in source.text_columns
        table.add_column(heading, justify="left" if left else "right", overflow="fold")
    table.columns[0].no_wrap = max(len(name) for name in comparison.methods) <= 24
    for row in source.rows:
        cells = {title: _text(row[title].text) for title in titles}
        for title in {"Method", "IQM", "Verdict"} & set(titles):
            notes = [_text(note, "dim") for note in row[title].note.split(", ") if note]
            cells[title] = Text("\n").join([cells[title], *notes])
        table.add_row(*cells.values())
    return table


def show(comparisons: Sequence[Comparison], console: Console) -> None:
    """Print each task, then what holds across tasks: the last lines are the ones that are seen."""
    for comparison in sorted(comparisons, key=lambda comparison: comparison.across):
        found = verdict(comparison)
        console.print()
        console.print(_text(comparison.title, "bold"))
        console.print(_table(comparison))
        console.print()
        console.print(_text(found.headline, "bold green" if found.decided else "bold"))
        for line in found.details:
            console.print(_text(line))
        for caution in [] if comparison.across else cautions(comparison.tasks[0]):
            said = caution.title.lower() in found.headline
            line = caution.advice if said else f"{caution.title}. {' '.join(caution.cases)}"
            console.print(_text(line, "yellow"))
    for line in caveats(comparisons):
        console.print(_text(line, "yellow"))
