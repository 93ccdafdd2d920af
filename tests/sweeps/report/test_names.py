"""Names that look like markup or formulas stay text in every form of the report."""

import base64
import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from rich.console import Console

from benchmarks.report import made_up_sweep
from sweeps.report import print_summary, write_report
from sweeps.report.formats import latex_text
from sweeps.result import SweepResult

NAMES = ["a_b & 50%", "<b>x</b>", "=1+1", r"$\nope{$ #~^", "[red]*a|b*[/]", "_β é ą 探"]
TASK = "../<i>t</i> $\\x$"


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    grid = {"function": [r"$\f$", "<u>"], "scale": [0.1, 1.0]}
    skills = {name: 50 * (name == "<b>x</b>") for name in NAMES}
    path = tmp_path_factory.mktemp("names") / "sweep"
    folder = made_up_sweep(path, skills, tasks=[TASK], baselines=NAMES[:1], grid=grid, seeds=1)
    return SweepResult(folder)


@pytest.fixture(scope="module")
def report(result):
    write_report([result], result.folder.path / "report")
    return result.folder.path / "report"


def test_html(report):
    tags, texts = set(), set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.add
    parser.feed((report / "index.html").read_text())
    assert not tags & {"b", "i", "u", "script"}
    assert {*NAMES, "<b>x</b> wins on final return."} <= texts


def test_figures(report):
    first = re.search('base64,([^"]+)', (report / "index.html").read_text())[1]
    assert set(NAMES) <= set(ElementTree.fromstring(base64.b64decode(first)).itertext())


def test_file_names(report):
    names = [path.relative_to(report).as_posix() for path in report.glob("*/*")]
    assert names and all(re.fullmatch(r"\w+/i-t-i-x-[a-z-]+\.\w+", name) for name in names)


def test_csv(report):
    for file in report.rglob("*.csv"):
        methods = {row["method"] for row in csv.DictReader(io.StringIO(file.read_text()))}
        assert "<b>x</b>" in methods and "=1+1" not in methods
    assert ",'=1+1," in (report / "summary.csv").read_text()


def test_markdown(report):
    markdown_it = pytest.importorskip("markdown_it")  # it comes with rich
    tokens = markdown_it.MarkdownIt().enable("table").parse((report / "summary.md").read_text())
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} == {"text"}
    assert all(any(part.content.startswith(name) for part in parts) for name in NAMES)


def test_terminal(result):
    console = Console(file=io.StringIO(), width=200)
    print_summary(result, console)
    assert all(name in console.file.getvalue() for name in [*NAMES, TASK])


def test_latex_escapes():
    assert latex_text("a_b & 50%") == r"a\_b \& 50\%"
    assert latex_text("<b>") == r"\textless{}b\textgreater{}"
    assert latex_text("β é 探 a--b -1 v-1") == r"$\beta$ é [U+63A2] a-{}-b $-$1 v-1"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_every_latex_table_compiles(report, tmp_path):
    every_character = latex_text("".join(map(chr, range(0x400))))
    body = "\n\n".join([*(file.read_text() for file in report.rglob("*.tex")), every_character])
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
