"""Every way to get a result. Each takes a case and a model's variant, and returns a `Subject`."""

import json
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import cvagg
from cvagg.cli import main

from . import oracle
from .cases import N_ROWS, OUTPUTS, PERIOD, ROWS, labelled
from .checks import Subject, assert_close, columns, scores_in

SOURCES = {}
WITHOUT_QUANTILES = {"cross_validate", "cross_val_score"}


def source(function):
    SOURCES[function.__name__] = function
    return function


# Sources that are given the rows of X


def splitter(case):
    if case.design_name == "walk forward":
        return cvagg.WalkForward(case.time, period=PERIOD)
    return case.design.splitter(case)


def row_arguments(case):
    return {
        "groups": labelled(case.groups, case.index),
        "sample_weight": labelled(case.weights, case.index),
    }


def of_rows(result, expected):
    return Subject(
        result,
        expected,
        input_rows=ROWS,
        input_index=expected.case.index,
        rows_of=lambda table: table.row.to_numpy(),
        knows_training_rows=True,
    )


@source
def evaluate(case, variant=0, **changed):
    arguments = {"X": case.X, "y": case.y, "cv": splitter(case), **row_arguments(case), **changed}
    result = cvagg.evaluate(case.model(variant), **case.declared, **arguments)
    return of_rows(result, oracle.cross_validated(case, variant))


@source
def saved_file(case, variant=0):
    return reopened(evaluate(case, variant))


def reopened(subject):
    with TemporaryDirectory() as folder:
        subject.result.save(path := Path(folder, "result.cvagg"))
        return replace(subject, result=cvagg.load(path))


@source
def own_loop(case, variant=0):
    cv = cvagg.PooledCV(splitter(case))
    for fold in (folds := cv.folds(case.X, case.y, **case.declared, **row_arguments(case))):
        model = case.model(variant).fit(case.features[fold.train], case.truth[fold.train])
        for rows in np.array_split(case.rng("batches").permutation(fold.test), 2):
            X = case.features[rows]
            scores = None if case.is_regression else model.predict_proba(X)
            fold.record(y_pred=model.predict(X), y_score=scores, rows=rows)
        assert cv.result().partial == (fold is not folds[-1])
    return of_rows(cv.result(), oracle.cross_validated(case, variant))


def _scorers(case):
    """Name scikit-learn's scorers that make a drop-in keep both predictions and scores."""
    if case.is_regression:
        return ["neg_mean_absolute_error"]
    return ["accuracy", "neg_log_loss" if case.has_classes else "average_precision"]


def _first_scorer(expected):
    return -oracle.signed_loss(expected, oracle.pooled_metrics(expected)[0])


def _of_drop_in(result, case, variant, fold_scores, pooled):
    # Like scikit-learn's functions, the drop-ins take no weights for scores and no positive class.
    expected = oracle.cross_validated(replace(case, is_weighted=False), variant)
    assert_close(fold_scores, [*map(_first_scorer, expected.folds().values())], "test scores")
    assert_close(pooled, _first_scorer(expected), "the pooled test score")
    shown = oracle.pooled_metrics(expected)[0]
    return of_rows(result.with_scoring(shown, pos_label=case.pos_label), expected)


def _drop_in_arguments(case):
    return {"X": case.X, "y": case.y, "cv": splitter(case), "groups": row_arguments(case)["groups"]}


@source
def cross_validate(case, variant=0):
    first, *_ = scorers = _scorers(case)
    found = cvagg.cross_validate(case.model(variant), scoring=scorers, **_drop_in_arguments(case))
    return _of_drop_in(found.result, case, variant, found[f"test_{first}"], found.pooled[first])


@source
def cross_val_score(case, variant=0):
    scorer = _scorers(case)[0]
    found = cvagg.cross_val_score(case.model(variant), scoring=scorer, **_drop_in_arguments(case))
    subject = _of_drop_in(found.result, case, variant, found, found.pooled)
    return replace(subject, expected=replace(subject.expected, scores=None))


@source
def search(case, variant=0):
    first, *_ = scorers = _scorers(case)
    arguments = _drop_in_arguments(case)
    grid = {"slope": [-50.0, 1.0]}  # the first has everything backwards
    fitted = cvagg.PooledGridSearchCV(
        case.model(variant),
        grid,
        scoring=scorers,
        refit=first,
        cv=arguments.pop("cv"),
        quantiles=case.quantiles,
    ).fit(**arguments)
    assert fitted.best_params_ == {"slope": 1.0}
    fold_scores = [fitted.cv_results_[f"split{n}_test_{first}"][1] for n in range(len(case.splits))]
    return _of_drop_in(fitted.best_result_, case, variant, fold_scores, fitted.best_score_)


# Sources that are given a line for each prediction


def _listed_by_fold(case, variant):
    expected = oracle.cross_validated(case, variant)
    noise = case.rng("lines").random(len(expected.row))
    return expected, expected.take(np.lexsort((noise, expected.fold)))


def _of_lines(result, expected, input_rows, input_index, ids):
    """`ids` holds the id of each of the case's rows, if the source was given any."""

    def rows_of(table):
        return input_rows[table.row] if ids is None else ids.get_indexer(table.index)

    expected = replace(expected, known_rows=np.unique(expected.row))
    return Subject(result, expected, input_rows, input_index, rows_of, knows_training_rows=False)


def _ids(case):
    if case.index is None or not case.index.is_unique:
        return pd.Index(case.rng("ids").permutation(N_ROWS) + 1000)
    return case.index


def line_arguments(lines, index):
    case = lines.case
    arguments = {
        "y_true": lines.truth,
        "y_pred": lines.predicted,
        "fold": lines.fold,
        "repeat": lines.repeat if lines.repeat.any() else None,
        "groups": None if case.groups is None else case.groups[lines.row],
        "time": case.time[lines.row] if case.is_over_time else None,
        "sample_weight": None if case.weights is None else lines.weights,
    }
    arguments = {name: labelled(values, index) for name, values in arguments.items()}
    if case.quantiles:
        named = index is not None and pd.DataFrame(lines.quantiles, index, case.quantiles)
        arguments["y_pred"] = lines.quantiles if index is None else named.iloc[:, ::-1]
    if case.task == "multiclass" and index is not None:
        scores = pd.DataFrame(lines.scores, index, [f"p_{label}" for label in lines.classes])
        return {**arguments, "y_score": scores.iloc[:, ::-1]}
    return {**arguments, "y_score": labelled(lines.scores, index)}


@source
def from_predictions(case, variant=0, change=lambda arguments: arguments):
    """Pass lines that keep the index of their rows, with ids only where that cannot serve."""
    expected, lines = _listed_by_fold(case, variant)
    index = None if case.index is None else case.index[lines.row]
    needs_ids = expected.coverage()["tested_again"] or case.index_kind == "duplicate labels"
    ids = _ids(case) if needs_ids else None
    result = cvagg.from_predictions(
        **change(line_arguments(lines, index)),
        row=None if ids is None else ids[lines.row],
        **case.declared,
    )
    return _of_lines(result, expected, lines.row, index, ids)


@source
def long_table(case, variant=0):
    """Pass lines that are numbered 0, 1, 2, ..., with a column of ids."""
    expected, lines = _listed_by_fold(case, variant)
    index, ids = pd.RangeIndex(len(lines.row)), _ids(case)
    row = ids[lines.row].to_frame(index=False).squeeze(axis=1)
    arguments = line_arguments(lines, index)
    result = cvagg.from_predictions(**arguments, row=row, **case.declared)
    return _of_lines(result, expected, lines.row, index, ids)


@source
def read_back(case, variant=0):
    subject = evaluate(case, variant)
    table = subject.result.predictions
    result = cvagg.from_predictions(
        columns(table, "y_true"),
        columns(table, "quantile" if case.quantiles else "y_pred"),
        y_score=None if case.is_regression else scores_in(table),
        fold=table.fold,
        repeat=table["repeat"],
        row=table.row,
        groups=table.get("group"),
        time=case.time[table.row] if case.is_over_time else None,
        sample_weight=table.get("weight"),
        **case.declared,
    )
    return _of_lines(result, subject.expected, table.row.to_numpy(), table.index, pd.Index(ROWS))


def _report(table, options, expected, as_json=False):
    """Run the command, check what it prints, and return the result that it saves."""
    metrics = oracle.pooled_metrics(expected)
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()) as out:
        file, saved = Path(folder, "table"), Path(folder, "result.cvagg")
        rows = (json.dumps(row, default=str) for row in table.to_dict("records"))
        file.write_text("\n".join(rows) if as_json else table.to_csv(index=False), "utf-8")
        output = ["--metric", *metrics, "--format", "json", "--save", str(saved)]
        assert main(["report", str(file), *options, *output]) == 0
        result = cvagg.load(saved)
    printed = json.loads(out.getvalue())["metrics"]
    for metric in metrics:
        assert_close(printed[metric]["headline"], oracle.score(expected, metric), metric)
    return result


@source
def command(case, variant=0):
    expected, lines = _listed_by_fold(case, variant)
    ids = pd.Index([f"case {n}" for n in case.rng("ids").permutation(N_ROWS)])
    table, options = pd.DataFrame({"name": ids[lines.row]}), ["--id", "name"]
    renamed = {"y_true": "true", "y_pred": "pred", "y_score": "score"}
    renamed |= {"groups": "group", "sample_weight": "weight"}
    arguments = line_arguments(lines, table.index)
    by_level = arguments.pop("y_pred") if case.quantiles else None
    for argument, values in arguments.items():
        if values is not None:
            role = renamed.get(argument, argument)
            own = pd.DataFrame(values) if values.ndim == 2 else values.to_frame(f"my_{role}")
            own = own.add_prefix(f"{role}_") if list(own) == OUTPUTS else own
            table, options = table.join(own), [*options, f"--{role}", *own]
    if case.pos_label is not None:
        options += ["--pos-label", str(case.pos_label)]
    if by_level is not None:  # a line for each quantile
        table = pd.concat(table.assign(level=at, y_pred=own) for at, own in by_level.items())
        options += ["--quantile", "level"]
    result = _report(table, options, expected, as_json=case.rng("format").random() < 0.5)
    return _of_lines(result, expected, lines.row, None, ids)


@source
def command_reading_back(case, variant=0):
    subject = evaluate(case, variant)
    table, options = subject.result.predictions, ["--id", "row"]
    if case.is_over_time and "time" not in table:  # these splitters go by the order of the rows
        table, options = table.assign(step=case.time[table.row]), [*options, "--time", "step"]
    result = _report(table, options, subject.expected)
    return _of_lines(result, subject.expected, table.row.to_numpy(), None, pd.Index(ROWS))
