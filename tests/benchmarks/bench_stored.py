"""Stored predictions: pooled and per-fold scores, `from_predictions` included."""

import rapidstats.metrics
from sklearn import metrics

import cvagg

from .data import as_users_have_it, stored_predictions
from .race import Race

PEERS = {
    "scikit-learn": {"f1": metrics.f1_score, "roc_auc": metrics.roc_auc_score},
    "rapidstats": {
        "f1": lambda true, said: rapidstats.metrics.confusion_matrix(true, said).fbeta,
        "roc_auc": rapidstats.metrics.roc_auc,
    },
}
GOALS = {("f1", "scikit-learn"): 30, ("f1", "rapidstats"): 5, ("roc_auc", "rapidstats"): 2.5}


def race(work, metric, peer, function, true, said, fold, goal=None):
    def ours():
        given = {"y_score" if metric == "roc_auc" else "y_pred": said}
        result = cvagg.from_predictions(true, fold=fold, **given)
        return result.pooled(metric), result.fold_scores(metric)

    def theirs():
        masks = (fold == k for k in range(10))
        return function(true, said), [function(true[mask], said[mask]) for mask in masks]

    return Race(f"{work}, {len(fold):,} predictions", peer, ours, theirs, goal)


def races():
    for n in (3_000, 300_000, 3_000_000):
        true, predicted, score, fold = stored_predictions(n)
        for metric, title, said in [("f1", "F1", predicted), ("roc_auc", "ROC AUC", score)]:
            for peer, functions in PEERS.items():
                goal = GOALS.get((metric, peer)) if n == 3_000_000 else None
                yield race(title, metric, peer, functions[metric], true, said, fold, goal)
    true, predicted, _, fold = stored_predictions(300_000)
    words = [as_users_have_it([], labels)[1] for labels in (true, predicted)]

    def macro_f1(true, said):
        return metrics.f1_score(true, said, average="macro")

    yield race("Macro F1, text labels", "f1_macro", "scikit-learn", macro_f1, *words, fold)
