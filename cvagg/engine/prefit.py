"""`cv="prefit"`: models that are fitted already, tested as they are on all rows as one fold."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..core.columns import column_names, show
from ..core.design import Folds
from ..core.provenance import PREFIT
from ..core.rows import Rows
from ..core.splits import Split
from ..core.tasks import Classes, misspelt
from .estimators import class_names, steps_of
from .guards import check_estimator
from .plan import Plan
from .run import Run
from .spec import Cells, FoldData, Stage
from .worker import finish

# These need only their own columns, in any order. Others may go by position without a word.
PICK_BY_NAME = {"ColumnTransformer", "ShippedModel"}
NOT_FITTED = (
    'cv="prefit" takes a fitted model, and this %(name)s is not fitted. Fit it on other rows '
    "first, or leave out cv to cross-validate it on these."
)


def check_prefit(model: Any, params: Mapping[str, Any], name: str, X: Any) -> None:
    """Refuse fit parameters, and columns other than those that the model was fitted on."""
    check_estimator(model, name)
    if params:
        raise ValueError('cv="prefit" fits nothing, so params has no use. Leave it out.')
    then, now = list(getattr(model, "feature_names_in_", ())), column_names(X)
    first = steps_of(getattr(model, "estimator", model))[0][1]  # within any search or cut-off
    if not then or not now or PICK_BY_NAME & {*class_names(model), *class_names(first)}:
        return
    # LightGBM writes "_" for a space, and before version 4.7 it made up names for an array.
    old, new = ({str(c).replace(" ", "_"): c for c in columns} for columns in (then, now))
    if list(old) != list(new) and then[0] != "Column_0":
        lacks, adds = ([a[c] for c in a if c not in b] for a, b in [(old, new), (new, old)])
        faults = [f"{verb} {show(odd)}" for verb, odd in [("lacks", lacks), ("adds", adds)] if odd]
        raise ValueError(
            f"X does not have the columns that {name} was fitted on: it "
            f"{' and '.join(faults) or 'has them in another order'}. Pass exactly those of the "
            "model's feature_names_in_, in that order."
        )


def with_known_classes(rows: Rows, models: list[Any]) -> Rows:
    """Give the rows the models' classes too, since new data may lack a rare one."""
    known = [np.asarray(getattr(model, "classes_", None)) for model in models]
    if not rows.task.has_classes or not all(own.ndim and own.size for own in known):
        return rows
    found = rows.task.labels[np.unique(rows.truth)]
    for own in (Classes(labels) for labels in known):
        new = own.codes(found) < 0
        if new.all() or misspelt(found[new], own).any():
            raise ValueError(
                f"y holds {show(found)}, but the model was fitted on {show(own.labels)}. Write "
                "the labels as they were written then."
            )
    task = replace(Classes.of(np.unique(np.concatenate([found, *known]))), order=rows.task.order)
    codes = task.codes(rows.task.labels).astype(np.min_scalar_type(len(task.labels)))
    return replace(rows, task=task, truth=codes[rows.truth])


def prefit_plan(rows: Rows) -> Plan:
    """Plan one fold that tests every row, and trains on none."""
    return Plan(rows, [Split(np.arange(len(rows)), len(rows))], Folds.numbered(1), PREFIT)


def predicted(run: Run, number: int) -> Cells:
    """Predict with one of the run's models. To keep it, copy it: the user may fit it again."""
    model = deepcopy(run.models[number]) if run.spec.keep_models else run.models[number]
    data = FoldData(replace(run.spec, on_failure=_stop), run.plan.splits[0], 0)
    return {0: finish(model, data.X, data, 0.0)}


def _stop(stage: Stage, error: Exception, model: Any, fold: Any) -> None:
    # Asked only now, since a model without fitted attributes, such as a scorecard, may well work.
    check_is_fitted(model, msg=NOT_FITTED)
    raise ValueError(
        f"{type(model).__name__} failed on these rows: {type(error).__name__}: {error}\n"
        "Check that X has the columns, and the types, that the model was fitted on."
    ) from error
