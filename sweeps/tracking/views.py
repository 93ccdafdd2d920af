"""Saved views for MLflow's table of runs, which by itself shows no setting and no figure."""

import json

FIRST_VIEW = "methods"

_NAME = "attributes.`Run Name`"  # widths count only for columns whose order is given
_RESULTS = (
    *(f"metrics.`{name}`" for name in ("final_return", "area_under_curve", "rewarded_share")),
    *(f"params.`{name}`" for name in ("bonus", "function", "scale")),
)
_VIEWS = {
    FIRST_VIEW: ("Methods, trials and seeds", "", _RESULTS),
    "winners": ("Winners only", "tags.level = 'method'", _RESULTS),
    "failures": ("Failures", "tags.status = 'failed'", ("tags.`error`",)),
}


def view_tags(created: int) -> dict[str, str]:
    """Return the views as experiment tags, as MLflow's pages store them."""
    tags = {}
    for key, (name, query, columns) in _VIEWS.items():
        state = {
            "searchFilter": query,
            "selectedColumns": columns,
            "columnOrder": ["1", _NAME, "runDateAndNestInfo", "duration", *columns],
            "columnWidths": {_NAME: 400} | {c: 150 for c in columns if c.startswith("metrics")},
        }
        view = {"name": name, "createdAt": created, "state": json.dumps(state)}
        tags[f"mlflow.sharedViewState.{key}"] = json.dumps(view)
    return tags
