"""CSV in which text stays text."""

import json
from typing import Any

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple | dict):
        return json.dumps(value)
    # A spreadsheet would run such a cell as a formula; the apostrophe marks it as text.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def to_csv(frame: pd.DataFrame) -> bytes:
    """Return the frame as UTF-8 CSV that is safe to open in a spreadsheet."""
    safe = frame.rename(columns=_cell)
    for name in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            safe[name] = pd.Series([_cell(value) for value in safe[name]], safe.index, object)
    return safe.to_csv(index=False, lineterminator="\n").encode()
