"""A user's scores: which class each column is for, by its name, and checked against `y_pred`."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np

from .columns import column_order, names_of, read_numbers, shared_start, show
from .segments import chunks
from .steps import USUAL_CUT
from .task import Outputs, Task
from .tasks import misspelt

# What tools put beside a label to name its score: ".pred_yes", "p1", "X1", "yes_prob".
_SCORE_WORD = (
    "(?:p|x|pr|prob(?:as?|s|ability|abilities)?|pred(?:iction)?|conf(?:idence)?"
    "|score|margin|class|risk)"
)
SAMPLE_ROWS, SAMPLE_CELLS = 10_000, 1_000_000  # that the check of the columns' order looks at
CLEAR_GAIN = 2.9  # in standard errors, of another order of the columns
UNDECIDED = -1  # a single column's class, while only `y_pred` can prove it
FALSE_ALARMS = 0.01  # a bound, over all orders of the columns, for scores that are noise


def read_scores(y_score: Any, outputs: Outputs) -> tuple[Outputs, int]:
    """Add a user's scores, as margins until `complete_scores` has seen them all.

    Also return the class of a single column.
    """
    task = outputs.task
    if not len(task.labels):
        raise ValueError(
            "y_score is for classification, but the truth is continuous, or no classes."
        )
    scores, names = read_numbers(y_score, "y_score", infinite_ok=True), names_of(y_score)
    if scores.ndim == 1:
        return outputs.with_values("decision_function", scores), _single_class(names, task)
    if task.is_multilabel and (order := column_order(names, task.labels.tolist(), "y_score")):
        scores = scores[:, order]
    elif names or scores.shape[1:] != task.labels.shape:
        labels = _column_labels(names, scores, task) if names and task.has_classes else None
        if labels is None:
            found = f"columns {show(names)}" if names else f"shape {scores.shape}"
            raise ValueError(
                f"y_score has {found}, but the labels are {show(task.labels)}. Pass a column named "
                f"for each label, as in 'p_{task.label(0)}', or an array with its columns in "
                "that order."
            )
        outputs = outputs.under(task.including(labels))
        scores = outputs.task.restated(_kind_of(scores, task), scores, labels)
    return outputs.with_values("decision_function", scores), 1


def complete_scores(outputs: Outputs, y_true: np.ndarray, single: int) -> Outputs:
    """Finish a user's scores, once all are in. `single` is the class of a single column.

    They are probabilities if all of them can be. They must not contradict the predicted classes.
    Where none were given and each class has a column, the top score predicts.
    """
    task, values = outputs.task, dict(outputs.values)
    if (scores := values.pop("decision_function", None)) is None:
        return outputs
    method, y_pred = _kind_of(scores, task), values.get("predict")
    if single == UNDECIDED:
        single = _proven_class(task, y_pred, scores)
    if task.has_classes and y_pred is not None:
        if scores.ndim == 1 and method == "predict_proba":
            _refuse_confidences(task, y_pred, scores, single)
        _check_order(task, y_true, y_pred, scores, USUAL_CUT[method], single)
    elif task.has_classes and scores.ndim == 2:
        values["predict"] = np.nan_to_num(scores, nan=-np.inf).argmax(axis=1).astype(y_true.dtype)
    if single == 0:  # probabilities then stay in a pair, since 1 - p would round small ones away
        scores = task.restated(method, scores, task.labels[::-1])
    return Outputs(task, values | {method: scores})


def _kind_of(scores: np.ndarray, task: Task) -> str:
    """Name the output that these scores are: probabilities if they can be, and else margins."""
    valid = scores.min() >= 0 and scores.max() <= 1
    must_add_up = valid and scores.ndim == 2 and task.has_classes
    if must_add_up and (gap := np.abs(scores.sum(axis=1) - 1).max()) > 0.02:
        # Files round their probabilities, each by up to half a unit of the last place.
        units = (10.0**-k for k in range(1, 5) if np.allclose(scores.round(k), scores, 0, 1e-7))
        valid = gap <= next(units, 0) / 2 * scores.shape[1] + 1e-6
    return "predict_proba" if valid else "decision_function"


def _single_class(names: list[Any], task: Task) -> int:
    """Return the class that a single column is named for, or else the positive one."""
    labels = show(task.labels)
    if not task.is_binary:
        raise ValueError(
            f"y_score is one column, but there are {len(task.labels)} labels: {labels}. Pass a "
            "column for each."
        )
    named = class_named(names[0], task) if names else None
    if named is None and task.positive is None:
        raise ValueError(f"Which class does y_score belong to? Pass pos_label, one of {labels}.")
    return task.scored if named is None else named


def _proven_class(task: Task, y_pred: np.ndarray | None, scores: np.ndarray) -> int:
    """Return the class that is predicted for the high scores, and never for the low ones."""
    if y_pred is not None:
        for code in (0, 1):
            high, low = scores[y_pred == code], scores[y_pred != code]
            if len(high) and len(low) and high.min() >= low.max() and high.max() > low.min():
                return code
    other = task.label(1 - task.scored)
    raise ValueError(
        f"The name of y_score may mean the class {other!r}, or only number a model or a fold, and "
        f"no y_pred proves which. If it is the score of {task.pos_label!r}, rename it. If it is "
        f"that of {other!r}, pass pos_label={other!r}, or a column for each class."
    )


def _refuse_confidences(task: Task, y_pred: np.ndarray, proba: np.ndarray, single: int) -> None:
    """Refuse the probability of whichever class was predicted, as PyCaret and Weka write it."""
    if any(((proba[run] < 0.5) & (y_pred[run] != single)).any() for run in chunks(len(proba))):
        return  # as for nearly all scores, and within the first run
    chosen, others = proba[y_pred == single], proba[y_pred != single]
    if len(chosen) and len(others) and others.min() < chosen.max() and chosen.min() < others.max():
        taken, other = task.label(single), task.label(1 - single)
        raise ValueError(
            f"y_score contradicts y_pred: it is taken as the probability of {taken!r}, but it is "
            f"0.5 or more wherever {other!r} is predicted. If it is that of the predicted class, "
            f"pass 1 minus it where {other!r} is predicted."
        )


def _column_labels(names: list[Any], scores: np.ndarray, task: Task) -> np.ndarray | None:
    """Return the label of each score column: by its name, or by its place for a coded truth."""
    labels = task.labels
    if (named := _classes_named(names, task)) is not None:
        return None if misspelt(named[task.codes(named) < 0], task).any() else named
    coded = labels.dtype.kind in "iuf" and labels[0] == 0 and labels[-1] < len(names)
    # Two columns that do not add up to 1 are more likely two models' scores of one class.
    if coded and (len(labels) == len(names) > 2 or _kind_of(scores, task) == "predict_proba"):
        return np.arange(len(names), dtype=labels.dtype)
    return None


def _classes_named(names: Sequence[Any], task: Task) -> np.ndarray | None:
    """Return the class of each score column, where the names differ only by their labels."""
    texts = [*map(str, names)]
    front, back = shared_start(texts), shared_start([text[::-1] for text in texts])
    spellings = [(spell, _spellings(task, spell)) for spell in (str, _loosely)]
    for (spell, code_of), cut, end in product(spellings, range(front + 1), range(back + 1)):
        stems = [text[cut : len(text) - end] for text in texts]
        codes = [code_of.get(spell(stem), -1) for stem in stems]
        if min(codes) >= 0 and len({*codes}) == len(codes):
            return task.labels[codes]
        if len({*codes} - {-1}) == len(task.labels) and len({*stems}) == len(stems):
            try:  # the other columns are for classes that the truth lacks
                known = zip(stems, codes, strict=True)
                labels = [stem if code < 0 else task.label(code) for stem, code in known]
                return np.array(labels, dtype=object).astype(task.labels.dtype)
            except ValueError:
                return None
    return None


def class_named(name: Any, task: Task) -> int | None:
    """Return the class that a single score column is named for, as in "yes" or "prob_yes"."""
    if not isinstance(name, str):  # 0 and 1 may be places: pandas numbers unnamed columns
        known = task.positive is None and name not in (0, 1) and name in task.labels.tolist()
        return task.code(name) if known else None
    text, code_of = _loosely(name), _spellings(task, _loosely)
    if re.fullmatch(rf"(y\.)?{_SCORE_WORD}", text):  # says nothing, even with a class "y" or "p"
        return None
    words = [(label, code) for label, code in code_of.items() if label.isalpha()]
    negated = {f"{no}.{label}": 1 - code for label, code in words for no in ("no", "non", "not")}
    for label, code in sorted((negated | code_of).items(), key=lambda pair: -len(pair[0])):
        is_its_score = _is_score_of(label, name)
        if is_its_score and any(map(str.isalpha, label)):
            return code
        if is_its_score or text.endswith(f".{label}"):  # "pred_0" may also be from model 0
            return code if task.positive in (None, code) else UNDECIDED
    return None


def _is_score_of(label: str, name: str) -> bool:
    """Whether a name is a loosely spelt label, alone or beside a word for a score."""
    word = re.sub(r"(?<=[a-z])\\\.(?=[a-z])", r"\\.?", re.escape(label))  # "noshow" for "no show"
    # "pNo" and "pN" name a class. "scores" does not, even with a class "s".
    stands_out = len(label) > 1 or label.isdigit() or re.search("[a-z][A-Z]", name)
    gap = r"\.*" if stands_out else r"\.+"
    forms = word, rf"(.*\.)?{_SCORE_WORD}{gap}{word}\.?", rf"{word}{gap}{_SCORE_WORD}(\..*)?"
    return any(re.fullmatch(form, _loosely(name)) for form in forms)


def _loosely(text: str) -> str:
    """Ignore letter case, and put a dot for each sign, as R does in a column's name."""
    return re.sub(r"[\W_]", ".", text.casefold())


def _spellings(task: Task, spell: Callable[[str], str]) -> dict[str, int]:
    """Map each way to write a label to its code. A spelling that two labels share is left out."""
    codes: dict[str, set[int]] = {}
    for code, label in enumerate(task.labels.tolist()):
        kinds = (int, float, bool) if isinstance(label, int | float) else ()
        for way in (label, *(kind(label) for kind in kinds if kind(label) == label)):
            codes.setdefault(spell(str(way)), set()).add(code)
    return {text: min(found) for text, found in codes.items() if len(found) == 1}


def _check_order(
    task: Task, y_true: np.ndarray, y_pred: np.ndarray, scores: np.ndarray, cut: float, code: int
) -> None:
    """Refuse score columns that fit the predicted classes clearly better in another order.

    A threshold or costs move predictions off the top score, but a class is still predicted where
    its own column is high. Platt scaling can reverse a useless model's scores. So the other order
    must reproduce every prediction, or fit the truth clearly better too. A single column is
    the class `code`'s, and favours it above `cut`.
    """
    size = min(SAMPLE_ROWS, SAMPLE_CELLS // len(task.labels))
    if len(scores) > size:
        rows = np.random.default_rng(0).integers(len(scores), size=size)
        y_true, y_pred, scores = y_true[rows], y_pred[rows], scores[rows]
    single = scores.ndim == 1
    top = (scores > cut) == code if single else scores.argmax(axis=1)
    if np.array_equal(top, y_pred):
        return
    scores = np.outer(scores, [-1, 1] if code else [1, -1]) if single else scores
    finite = scores[np.isfinite(scores)]
    low, high = finite.min(initial=0), finite.max(initial=0)
    scores = np.nan_to_num(scores, nan=low, neginf=low, posinf=high) / (max(high, -low) or 1)
    scores = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-9)
    column = _best_columns(scores, y_pred)
    fits_predicted, fits_truth = _gain(scores, y_pred, column), _gain(scores, y_true, column)
    by_chance = math.sqrt(2 * (math.lgamma(len(column) + 1) - math.log(FALSE_ALARMS)))
    exact = np.array_equal(top, column[y_pred]) and fits_predicted > CLEAR_GAIN
    if not exact and not (fits_predicted > by_chance and fits_truth > CLEAR_GAIN):
        return
    if single:
        taken, other = task.label(code), task.label(1 - code)
        raise ValueError(
            f"y_score contradicts y_pred: it is taken as the score of {taken!r}, but it is high "
            f"where {other!r} is predicted. Pass the score of {taken!r}, or name the column as in "
            f"'p_{other}'."
        )
    raise ValueError(
        f"y_score contradicts y_pred: its columns are taken as {show(task.labels, 20)}, but the "
        f"predictions fit the order {show(task.labels[np.argsort(column)], 20)}. Name each column "
        "for its class, as in pandas.DataFrame(y_score, columns=[...])."
    )


def _best_columns(scores: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    """Give each class a column of its own, such that the predicted class's is highest."""
    predicted, codes = np.unique(y_pred, return_inverse=True)
    means = np.zeros((len(predicted), scores.shape[1]))
    np.add.at(means, codes, scores / np.bincount(codes)[codes, None])
    column, best = np.arange(scores.shape[1]), means.argmax(axis=1)
    if len({*best}) < len(best):
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        best = linear_sum_assignment(means, maximize=True)[1]
    # A class that is never predicted, and has lost its column, takes one that came free.
    column[np.setdiff1d(best, predicted)] = np.setdiff1d(predicted, best)
    column[predicted] = best
    return column


def _gain(scores: np.ndarray, classes: np.ndarray, column: np.ndarray) -> float:
    """Say by how many standard errors these columns beat the classes' own. Classes weigh alike."""
    rows = np.arange(len(scores))
    gains = (scores[rows, column[classes]] - scores[rows, classes]) / np.bincount(classes)[classes]
    return float(gains.sum() / (np.linalg.norm(gains) or 1))
