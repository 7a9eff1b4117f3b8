"""Which columns of a table play which role, by the options or by a known tool's layout."""

import re
from argparse import Namespace
from contextlib import suppress

import numpy as np

from ..core.tasks import Classes
from ..io.tables.table import TableFile
from ..metrics.scoring import find_metric
from .quantiles import quantile_columns

Roles = dict[str, list[str]]

RESULT_SEGMENTS = ("fold", "repeat", "group", "horizon")  # which --by takes without such a column
DESIGN_ROLES = ("fold", "repeat", "id", "group", "time", "weight")
_OPTION_ROLES = ("true", "pred", "score", *DESIGN_ROLES, "quantile", "model")
# Each tool's roles, by the columns that give the tool away. Of several names, the first that the
# table has is taken. "*" stands for any ending.
LAYOUTS = {
    "": {"true": "y_true", "pred": "y_pred", "fold": "fold", "repeat": "repeat"},  # any table
    # A line for each quantile, as scoringutils has it.
    "quantile_level": {"true": "observed", "pred": "predicted", "quantile": "quantile_level"},
    "row fold repeat": {  # CVResult.predictions
        "true": "y_true y_true_*",
        "pred": "y_pred y_pred_*",
        "score": "y_score score_*",
        "id": "row",
    },
    ".row id id2": {"fold": "id2", "repeat": "id"},  # tidymodels, with repeats
    ".row": {"pred": ".pred_class .pred", "score": ".pred_*", "fold": "id", "id": ".row"},
    "obs rowIndex": {"true": "obs", "pred": "pred", "fold": "Resample", "id": "rowIndex"},  # caret
    "fold prediction": {  # OpenML
        "true": "correct truth",
        "pred": "prediction",
        "score": "confidence.*",
        "id": "row_id",
    },
    "fold_assignment": {"pred": "predict", "fold": "fold_assignment"},  # H2O
    "prediction_label": {  # PyCaret
        "pred": "prediction_label",
        "score": "prediction_score prediction_score_*",
    },
    "ds cutoff": {  # Nixtla's forecasters, and Prophet
        "true": "y",
        "pred": "yhat",
        "fold": "cutoff",
        "time": "ds",
        "id": "unique_id",
    },
}
_COMPATIBLE = {("time", "id"), ("time", "fold"), ("group", "fold")}  # roles of one column
# CVResult.predictions has these columns where a join cannot put them: before the truth, and
# before the scores. A "weight" anywhere else may be a car's.
_FACTS = r"\0row\0fold\0repeat\0((?:(?:group|time|weight|task|pos_label)\0)+)y_true"
_MARGINS = r"\0row\0fold\0repeat\0.*?\0((?:margin(?:_[^\0]*)?\0)+)(?:y_score|score_)"


def named_roles(options: Namespace) -> Roles:
    """Return the columns that the options name."""
    return {role: getattr(options, role) for role in _OPTION_ROLES if getattr(options, role)}


def columns_of(roles: Roles, *wanted: str) -> list[str]:
    """List the columns of some roles, or of all, each once."""
    return [*dict.fromkeys(name for role in wanted or roles for name in roles.get(role, ()))]


def find_roles(file: TableFile, options: Namespace) -> Roles:
    """Add to the columns that the options name those that the table's layout declares."""
    header = "\0" + "\0".join(file.header)
    facts, margins = ("".join(re.findall(p, header)).split("\0")[:-1] for p in (_FACTS, _MARGINS))
    roles = {name: [name] for name in facts} | named_roles(options)
    for layout in (LAYOUTS[marks] for marks in LAYOUTS if all(map(file.positions, marks.split()))):
        # With another --pred, the table's usual scores may be another model's.
        is_other_model = not {*options.pred} <= {*layout.get("pred", "").split()}
        for role, names in layout.items():
            # Beside tidymodels' ".pred", columns that look like scores are an interval's ends.
            is_needless = "pred" in roles and (
                file.positions(".pred") or not _needs_scores(options)
            )
            skipped = {"fold": options.period, "score": is_other_model or is_needless}
            if not skipped.get(role) and (found := _free_columns(file, names, role, roles)):
                roles.setdefault(role, found)
    roles["margin"] = margins if "score" in roles and not options.score else []
    roles["by"] = [c for c in options.by if file.positions(c) or c not in RESULT_SEGMENTS]
    roles["quantile_columns"] = quantile_columns(file.header, roles, options)
    # A role without a column keeps its usual name, so that reading it lists the table's columns.
    may_lack_pred = columns_of(roles, "score", "quantile_columns") and "quantile" not in roles
    return {"true": ["y_true"], "pred": [] if may_lack_pred else ["y_pred"], **roles}


def _needs_scores(options: Namespace) -> bool:
    """Whether anything is asked for besides metrics of predicted labels."""
    other_uses = {options.save, options.html, options.threshold, options.tune} - {None}
    if options.metric and not other_uses:
        with suppress(ValueError):  # a metric that suits no two classes is judged on the real task
            metrics = (find_metric(name, name, Classes.of(np.arange(2))) for name in options.metric)
            return any("predict" not in getattr(metric, "methods", ()) for metric in metrics)
    return True


def _free_columns(file: TableFile, names: str, role: str, roles: Roles) -> list[str]:
    """Return the columns of the first of a layout's names that no other role has taken."""
    others = (name for other in roles if (other, role) not in _COMPATIBLE for name in roles[other])
    taken = {position for name in others for position in file.positions(name)}
    free = [cell for position, cell in enumerate(file.header) if position not in taken]
    for name in names.split():
        if name.endswith("*") and (found := [cell for cell in free if cell.startswith(name[:-1])]):
            return found
        if {*file.positions(name)} - taken:
            return [name]
    return []
