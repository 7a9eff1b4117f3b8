"""Get all of a LightGBM classifier's answers from one pass through its trees.

Its labels, probabilities and margins would each take a pass. The probabilities are still
LightGBM's own to the last bit: a booster with the same objective, whose trees pass their input on,
makes them from the margins.
"""

import re
import sys
from functools import cache
from typing import Any

import numpy as np

# In LightGBM's text format. A forest, which averages its trees, has another line after this one.
OBJECTIVE = re.compile(r"^objective=((?:binary|multiclass|multiclassova) .*)\nfeature_names", re.M)
HEADER = (
    "tree\nnum_class={n}\nnum_tree_per_iteration={n}\nlabel_index=0\nmax_feature_idx={last}\n"
    "objective={objective}\nfeature_names={names}\nfeature_infos={names}\n\n"
)
IDENTITY = (
    "Tree={0}\nnum_leaves=1\nnum_cat=0\nleaf_value=0\nsplit_feature=\nthreshold=\nleft_child=\n"
    "right_child=\nis_linear=1\nleaf_const=0\nnum_features=1\nleaf_features={0}\nleaf_coeff=1\n\n"
)


def is_lightgbm_classifier(model: Any) -> bool:
    """Whether it is of exactly that type. A subclass may answer in any way."""
    return type(model) is getattr(sys.modules.get("lightgbm"), "LGBMClassifier", None)


def answers_from_margins(model: Any, X: Any) -> dict[str, np.ndarray]:
    """Return what each method would. Raise unless the objective is a known one."""
    [objective] = OBJECTIVE.findall(model.booster_.model_to_string(num_iteration=1))
    margins = model.predict(X, raw_score=True)
    columns = margins.reshape(len(margins), -1)
    proba = _link(objective, columns.shape[1]).predict(columns, num_threads=1)
    proba = np.vstack((1.0 - proba, proba)).T if proba.ndim == 1 else proba
    labels = model.classes_[proba.argmax(axis=1)]
    return {"predict": labels, "predict_proba": proba, "decision_function": margins}


@cache
def _link(objective: str, n: int) -> Any:
    """Return a booster whose `n` margins are its `n` features."""
    header = HEADER.format(n=n, last=n - 1, objective=objective, names=" ".join(["none"] * n))
    trees = "".join(map(IDENTITY.format, range(n)))
    booster = sys.modules["lightgbm"].Booster(model_str=f"{header}{trees}end of trees\n")
    trial = np.arange(1.0, n + 1)[None] / 3
    if not np.array_equal(booster.predict(trial, raw_score=True, num_threads=1).ravel(), trial[0]):
        raise ValueError("This release of LightGBM reads the model in another way.")
    return booster
