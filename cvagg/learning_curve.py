"""`compare_sizes`: one model on more and more training rows."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from .analysis.comparisons import ComparisonRecord
from .core.provenance import PREFIT
from .core.types import Estimator, PerRow
from .engine.parallel import Workers
from .engine.plan import Plan
from .engine.run import Run
from .engine.spec import Cells, Stage
from .engine.training_sizes import smaller_plans
from .evaluation import prepare, result_of, with_defaults
from .result import CVResult, record_of
from .result.comparison import Comparison
from .result.models import models_of


def compare_sizes(
    estimator: Estimator,
    X: PerRow,
    y: PerRow | None = None,
    *,
    sizes: Iterable[float] = (0.1, 0.25, 0.5, 1.0),
    **options: Any,
) -> Comparison:
    """Find whether more data would help: the learning curve, with intervals and paired tests.

    Every size is tested on the same rows. A fold's smaller training sets lie within its larger
    ones. They keep each class's share and whole groups or, under time folds, the latest rows.

    Parameters
    ----------
    estimator : scikit-learn estimator
        It is cloned for each fold and size.
    X, y : array-like
        Features and truth.
    sizes : list of float or list of int, default (0.1, 0.25, 0.5, 1.0)
        Shares of each fold's training rows or, if all are integers, numbers of rows.
    **options
        Any other argument of `evaluate`: `cv`, `scoring`, `groups`, `n_jobs`, ... `error_score`
        is about the largest size. A smaller one that fails is reported, and the others still run.

    Returns
    -------
    Comparison
        With a result for each size. Its summary has their `training_rows` in a mean fold, and
        `plot.learning_curve()` draws it.

    Examples
    --------
    >>> import cvagg
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.naive_bayes import MultinomialNB
    >>> X, y = load_digits(return_X_y=True)
    >>> curve = cvagg.compare_sizes(MultinomialNB(), X, y, sizes=[20, 1000], scoring="accuracy")
    >>> curve.summary()["headline"].round(1).to_dict()
    {1000: 0.9, 20: 0.7}
    """
    call, sizes = SimpleNamespace(**with_defaults(options, "compare_sizes")), _read_sizes(sizes)
    run, fit_params = prepare({"estimator": estimator}, {}, {}, X, y, call)
    if run.plan.splitter is PREFIT:
        raise ValueError('compare_sizes fits the model at each size. Leave out cv="prefit".')
    if sizes[-1] > (fewest := min(len(split.train) for split in run.plan.splits)):
        raise ValueError(
            f"sizes asks for {sizes[-1]:,} rows, but a fold trains on only {fewest:,}. Ask for "
            "fewer, or for shares, as in sizes=[0.25, 0.5, 1.0]."
        )
    plans = dict(zip(sizes, smaller_plans(run.plan, sizes), strict=True))
    cells = _fit_all_sizes(run, plans, fit_params, call)
    results: dict[Any, CVResult] = {
        size: result_of(replace(run, plan=plan), 0, cells[size], size if size < sizes[-1] else None)
        for size, plan in plans.items()
    }
    largest = record_of(results[sizes[-1]]).table
    for size, result in results.items():
        if not len(table := (record := record_of(result)).table):  # it still needs outputs to score
            table = largest.take(np.arange(0), folds=table.folds, in_sample=None)
        origin = {**record.provenance, **({} if size == 1 else {"training_size": size})}
        results[size] = CVResult(replace(record, table=table, provenance=origin), models_of(result))
    records = {size: record_of(result) for size, result in results.items()}
    rows = {size: round(np.mean([len(own.train) for own in plans[size].splits])) for size in sizes}
    return Comparison(ComparisonRecord(records, same_splits=True, training_rows=rows), results)


def _fit_all_sizes(
    run: Run, plans: dict[Any, Plan], fit_params: list[dict[str, Any]], call: SimpleNamespace
) -> dict[Any, Cells]:
    """Fit the folds of all sizes in one pool of jobs, from the largest size down.

    Only a failure at the largest size may stop the run, so only its folds are given their names.
    """
    n_folds = len(run.folds)
    splits = [own for plan in reversed(plans.values()) for own in plan.splits]
    names = np.append(run.plan.folds.names.astype(object), np.full(len(splits) - n_folds, None))
    plan = replace(run.plan, splits=splits, folds=replace(run.plan.folds, names=names))
    if stop := run.spec.on_failure:
        run.spec = replace(run.spec, on_failure=partial(_stop_if_named, stop), error_score=np.nan)
    together = replace(run, plan=plan)
    with together.fitting(fit_params, Workers(call.n_jobs), call.memory, call.progress):
        cells = iter(dict(together.fit_each())[0].values())
    return {size: {fold: next(cells) for fold in range(n_folds)} for size in reversed(plans)}


def _read_sizes(sizes: Iterable[float]) -> list[float]:
    """Return the distinct sizes from the smallest: all integers, or else all floats."""
    values = np.array(list(sizes) if isinstance(sizes, Iterable) else [])
    most = 1 if values.dtype.kind == "f" else np.inf
    are_numbers = values.ndim == 1 and values.dtype.kind in "iuf" and len(set(values)) > 1
    if not (are_numbers and ((values > 0) & (values <= most)).all()):
        raise ValueError(
            "sizes must be two or more shares above 0 and up to 1, such as [0.25, 0.5, 1.0], or "
            f"whole numbers of rows, such as [100, 200, 400], not {sizes!r}."
        )
    return np.unique(values).tolist()


def _stop_if_named(
    stop: Callable[..., None], stage: Stage, error: Exception, model: Any, fold: Any
) -> None:
    if fold is not None:
        stop(stage, error, model, fold)
