"""What a study states under `x-study` in its sweep file."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from exploration_modules.settings import Settings, match_name
from sweeps.errors import InputError
from sweeps.spec.document import Document, Mistake, blame
from sweeps.spec.fields import as_mapping, read_model
from sweeps.studies.measures import MEASURES

FILES = Path(__file__).with_name("files")
KEY = "x-study"


class Source(Settings):
    """A published table or figure that was read."""

    cite: str
    """The work, and the place in it."""
    read: Literal["table", "plot"]
    """Whether its figures are printed as numbers or were read from a plot."""
    runs: int = Field(ge=1)
    """How many runs each figure is the mean of."""
    precision: float = Field(0, ge=0)
    """How far rounding, or reading the plot, may have moved a figure."""
    relative_precision: float = Field(0, ge=0)
    """The same as a share of each figure, for figures from plots with different axes."""
    figures: dict[str, dict[str, float | tuple[float, float]]]
    """By task, then by row: the mean, or the mean and the standard deviation across runs."""


class Study(Settings):
    """A question, the sweep that answers it, and what others found."""

    path: Path
    shows: str
    """One line on what the table shows."""
    cost: str
    """What the full form takes."""
    measures: tuple[str, ...] = Field(("final_return",), min_length=1)
    """What the table holds. Published figures are of the first."""
    differences: tuple[str, ...] = ()
    """Every way in which the set-up departs from the source's."""
    notes: tuple[str, ...] = ()
    """How to read the table."""
    quick: tuple[str, ...] = ()
    """The overrides that make the smaller form."""
    includes: tuple[str, ...] = ()
    """Other studies whose rows join the table. Each runs in a subfolder of its name."""
    published: tuple[Source, ...] = ()

    @property
    def name(self) -> str:
        return self.path.stem


def study_names() -> list[str]:
    return sorted(path.stem for path in FILES.glob("*.yaml"))


def load_study(name: str) -> Study:
    """Return a shipped study by its name, or the user's own by its file's path."""
    path = Path(name)
    if path.suffix not in (".yaml", ".yml", ".json"):
        try:
            path = FILES / f"{match_name(name, study_names(), 'study')}.yaml"
        except ValueError as error:
            raise InputError(str(error)) from error
    document = Document(str(path))
    try:
        document.read(path)
        if KEY not in as_mapping(document.data, ()):
            raise Mistake((), f"a study needs an `{KEY}` section; `explore run` runs a plain sweep")
        study = read_model(Study, as_mapping(document.data[KEY], (KEY,)) | {"path": path}, (KEY,))
        with blame((KEY, "measures")):
            measures = [match_name(measure, MEASURES, "measure") for measure in study.measures]
        with blame((KEY, "includes")):
            includes = [match_name(other, study_names(), "study") for other in study.includes]
    except Mistake as mistake:
        raise document.explain(mistake) from mistake.__cause__
    return study.model_copy(update={"measures": tuple(measures), "includes": tuple(includes)})
