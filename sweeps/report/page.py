"""Puts the page together, and writes it with its tables and figures."""

import base64
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from sweeps.report import canvas, run_figures, search_figures, tables, words
from sweeps.report.canvas import Pens
from sweeps.report.cautions import cautions
from sweeps.report.comparisons import Comparison, compare
from sweeps.report.formats import Table
from sweeps.report.verdicts import caveats, verdict
from sweeps.result import SweepResult
from sweeps.store.files import Files
from sweeps.store.tables import to_csv

MOST_DRAWN = 12
"""Figures show at most this many methods: the baselines, then the best."""
MOST_ILLUSTRATED = 24
"""A task's figures take a second to draw. Tasks past this many get the learning curves only."""
WRITTEN = ".written"
"""Lists the report's files, so that a rebuild can remove those it no longer has, and no others."""

Draw = Callable[[Comparison, Pens], Figure | None]
_ACROSS_FIGURES: dict[str, Draw] = {"scores": run_figures.scores, "profiles": run_figures.profiles}
_TASK_FIGURES: dict[str, Draw] = {
    "learning": run_figures.learning,
    "scores": run_figures.scores,
    "heat-maps": search_figures.heat_maps,
    "sensitivity": search_figures.sensitivity,
    "exploration": run_figures.exploration,
    "visits": run_figures.visits,
}


@dataclass
class _Files:
    """Collects the files beside the page, and returns what the template needs to show each."""

    contents: dict[str, bytes]

    def table(self, stem: str, table: Table) -> dict[str, Any] | None:
        if not table.rows:
            return None
        for suffix, text in (("md", table.markdown), ("tex", table.latex), ("csv", table.csv)):
            self.contents[f"{stem}.{suffix}"] = text().encode()
        return {"stem": stem, "table": table}

    def figure(self, stem: str, figure: Figure | None) -> dict[str, str] | None:
        if figure is None:
            return None
        svg, self.contents[f"{stem}.pdf"] = canvas.save(figure)
        return {"stem": stem, "svg": base64.b64encode(svg).decode()}


def _slugs(comparisons: Sequence[Comparison]) -> list[str]:
    """Return a name for each that is safe in any file system and address."""
    slugs: list[str] = []
    for comparison in comparisons:
        slug = re.sub("[^a-z0-9]+", "-", comparison.title.lower())[:60].strip("-") or "task"
        while slug in slugs:
            slug += f"-{len(slugs) + 1}"
        slugs.append(slug)
    return slugs


def _drawn(comparison: Comparison, pens: Pens) -> Pens:
    def rank(name: str) -> tuple[bool, float]:
        scores = np.hstack(comparison.known_scores(comparison.objective, name))
        return comparison.is_baseline(name), scores.mean()

    best = sorted(comparison.scored, key=rank, reverse=True)[:MOST_DRAWN]
    return {name: pens[name] for name in comparison.scored if name in best}


def _section(
    comparison: Comparison, slug: str, pens: Pens, files: _Files, brief: bool
) -> dict[str, Any]:
    drawn, task, objective = _drawn(comparison, pens), comparison.tasks[0], comparison.objective
    made = {"results": tables.results(comparison)}
    if not comparison.across:
        made["search"] = tables.search(task, objective)
        made["importance"] = tables.importances(task, objective)
    drawings = _ACROSS_FIGURES if comparison.across else _TASK_FIGURES
    figures = {
        name: draw(comparison, drawn) if drawn and (name == "learning" or not brief) else None
        for name, draw in drawings.items()
    }
    return {
        "brief": brief,
        "slug": slug,
        "comparison": comparison,
        "task": None if comparison.across else task,
        "verdict": verdict(comparison),
        "cautions": [] if comparison.across else cautions(task),
        "hidden": len(comparison.scored) - len(drawn),
        "tables": {name: files.table(f"tables/{slug}-{name}", made[name]) for name in made},
        "figures": {
            name: files.figure(f"figures/{slug}-{name}", figures[name]) for name in figures
        },
    }


def _render(results: Sequence[SweepResult]) -> dict[str, bytes]:
    comparisons, files = compare(results), _Files({})
    tasks = [comparison.tasks[0] for comparison in comparisons if not comparison.across]
    entries = [entry for task in tasks for entry in task.entries]
    pens = canvas.pens({entry.name: entry.bonus == "none" for entry in entries})
    past_limit = {task.name for task in tasks[MOST_ILLUSTRATED:]}
    with canvas.styled():
        sections = [
            _section(c, slug, pens, files, brief=not c.across and c.tasks[0].name in past_limit)
            for c, slug in zip(comparisons, _slugs(comparisons), strict=True)
        ]
    files.table("summary", tables.summary(comparisons))
    files.contents["summary.csv"] = to_csv(tables.summary_frame(comparisons))

    runs = {run.run_id: run for result in results for run in result.records.values()}.values()
    provenance: dict[str, dict[str, None]] = {}
    for run in runs:
        for name, value in run.provenance.items():
            provenance.setdefault(name, {})[value] = None
    summed = [e.name for e in entries if "rllib-" in e.algorithm and e.bonus != "none"]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html.jinja").render(
        words=words,
        results=results,
        title=words.listed([result.name for result in results]),
        sections=sections,
        tasks=tasks,
        pens=pens,
        caveats=caveats(comparisons),
        failures=files.table("tables/failures", tables.failures(tasks)),
        runs=runs,
        summed=list(dict.fromkeys(summed)),
        provenance=provenance,
    )
    return files.contents | {"index.html": page.encode()}


def write(results: Sequence[SweepResult], out: Path) -> None:
    contents, folder = _render(results), Files(out)
    earlier = (folder.read(WRITTEN) or b"").decode().split()
    for name, data in contents.items():
        folder.write(name, data)
    for name in earlier:
        if name not in contents and re.fullmatch(r"(tables|figures)/[\w-]+\.\w+", name):
            folder.delete(name)
    folder.write(WRITTEN, "\n".join(contents).encode())
