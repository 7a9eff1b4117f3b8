"""Measure the coverage of intervals, and the false alarms and power of the paired test."""

import argparse
import os
import warnings

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from collections import defaultdict
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from cvagg.core.rows import Rows
from cvagg.core.task import Outputs
from cvagg.core.tasks import Classes, Regression
from cvagg.engine.plan import make_plan
from cvagg.inference.intervals import interval_of, paired_test, uncertainty_of
from cvagg.metrics.catalogue import native_metric
from cvagg.metrics.centring import can_centre
from cvagg.metrics.sklearn_scorers import Replayed

from . import simulation_bias as bias
from . import simulation_peers as peers
from . import simulation_runs as runs

FIRST_SEED = 2000  # the constants were chosen on seeds 1,000 to 1,999, and from 100,000
PEERS_EVERY = 4  # runs, as they take longer than all the rest
# Metrics that cvagg is given as a user's own scorers.
SCORERS = {
    "median_error": lambda model, X, y: runs.median_error(y, model.predict(X)),
    "weighted_kappa": lambda model, X, y: runs.weighted_kappa(y, model.predict(X)),
    "top_precision": lambda model, X, y: runs.top_precision(y, model.predict_proba(X)[:, 1]),
}
WITH_PROBABILITIES = (
    "LDA",
    "LDA less one",
    "LightGBM",
    "network",
)  # the others have no useful log loss


def table_of(plan, output, of_all_rows):
    """Put a table together as `evaluate` does, from the out-of-fold output and each fold's own."""
    task = plan.rows.task
    method = "predict" if task.is_regression else "predict_proba"
    outputs = {"predict": runs.labels_of(output, len(task.labels)), method: output}
    table = plan.design.with_outputs(Outputs(task, outputs))
    probed = {
        fold: Outputs(task, {method: own[rows]})
        for fold, own in enumerate(of_all_rows)
        if (rows := plan.splits[fold].probe) is not None
    }
    return replace(table, in_sample=plan.in_sample(table, probed)) if probed else table


def tables_of(scenario, run, seed):
    """Return each learner's table."""
    k = len(scenario.shares)
    task, y = Classes.of(np.arange(k)) if k else Regression(), run.y
    truth = Rows.of(task, y, sample_weight=run.weight, groups=run.group)
    plan = make_plan(None, runs.splits_of(scenario, seed, y, run.group), y, truth).with_probes()
    return {k: table_of(plan, own, run.of_all_rows.get(k, ())) for k, own in run.outputs.items()}


def metric_of(name, task):
    if name not in SCORERS:
        return native_metric(name, task)
    methods = ("predict_proba",) if name == "top_precision" else ("predict",)
    return Replayed(name=name, scorer=SCORERS[name], methods=methods)


def measures_of(scenario, run, seed):
    """Yield `(metric, learner, measure, value)` for one run."""
    tables = tables_of(scenario, run, seed)
    # What `from_predictions` would know: the same predictions, and no probe.
    bare = {key: replace(table, in_sample=None) for key, table in tables.items()}
    for name in scenario.metrics:
        found = {
            key: uncertainty_of(table, metric_of(name, table.task))
            for key, table in tables.items()
            if name != "log_loss" or key[0] in WITH_PROBABILITIES
        }
        modes = {"": found, "bare ": {key: stored(u, bare[key]) for key, u in found.items()}}
        truth = {key: run.truth[key][name] for key in found}
        for key in found:
            for mode, models in modes.items():
                yield name, key[0], f"{mode}error", models[key].headline - truth[key]
                low, high, reason = interval_of(models[key])
                yield name, key[0], f"{mode}missing", bool(reason)
                if not reason:
                    yield name, key[0], f"{mode}coverage", low <= truth[key] <= high
                    yield name, key[0], f"{mode}width", high - low
        for learner, measure, a, b in pairs_of(found):
            tests = {mode: paired_test(models[a], models[b]) for mode, models in modes.items()}
            true = truth[a] - truth[b]
            # Of fixed models the claim is about the fitted twins themselves, which do differ.
            null = true if scenario.cv == "fixed" and measure == "alarms" else 0
            for mode, test in tests.items():
                yield name, learner, mode + measure, test.low > null or test.high < null
            test = tests[""]
            yield name, learner, "difference covered", test.low <= true <= test.high
            if measure == "power":
                error = paired_test(found[a], found[b], shared_training=False).error or np.nan
                yield name, learner, "z", abs(test.difference) / error
                yield name, learner, "null z", abs(test.difference - true) / error


def stored(found, bare):
    """Return what the same predictions give without probes. Only centred ranks change."""
    if found.metric.is_ranking and can_centre(found.table):
        return uncertainty_of(bare, found.metric)
    return found._replace(table=bare)


def pairs_of(keys):
    """Pair each learner with its twin, and with the scenario's first learner."""
    first, *_ = learners = list(dict.fromkeys(learner for learner, _ in keys))
    for learner in learners:
        yield learner, "alarms", (learner, 0), (learner, 1)
        if learner != first:
            yield learner, "power", (first, 0), (learner, 1)


def measure(scenario, seeded_runs, with_peers=True):
    """Return each measure, by scenario, metric and learner."""
    values = defaultdict(lambda: defaultdict(list))
    for seed, run in seeded_runs:
        by_peers = (
            peers.measures_of(scenario, run, seed) if with_peers and seed % PEERS_EVERY == 0 else ()
        )
        for metric, learner, name, value in chain(measures_of(scenario, run, seed), by_peers):
            values[scenario.name, metric, learner][name].append(value)
    cells = {}
    for key, own in values.items():
        cell = cells[key] = {name: np.nanmean(np.array(own[name], dtype=float)) for name in own}
        cell["ideal width"] = 2 * 1.96 * np.sqrt(np.nanmean(np.square(own["error"])))
        if "z" in own:  # of a test that knew the true spread of its own statistic
            cell["ideal power"] = np.mean(np.array(own["z"]) > np.nanquantile(own["null z"], 0.95))
    return pd.DataFrame.from_dict(cells, "index").rename_axis(["scenario", "metric", "learner"])


def print_table(title, frame):
    print(f"\n### {title}\n")
    labels = [name.capitalize() for name in frame.index.names]
    print("|", " | ".join([*labels, *frame.columns]), "|")
    print("|" + "---|" * len(labels) + "--:|" * frame.shape[1])
    for key, row in frame.fillna("").iterrows():
        print("|", " | ".join([*(key if labels[1:] else [key]), *row]), "|")


def percent(values):
    return values.map(lambda value: f"{100 * value:.1f}", na_action="ignore")


def report(cells):
    methods = {"": "`evaluate`", "bare ": "`from_predictions`", **peers.TITLES}
    by_scenario = cells.groupby("scenario", sort=False)
    worst = {
        title: percent(by_scenario[f"{method}coverage"].min())
        + percent(by_scenario[f"{method}alarms"].max()).map(" / {}".format, na_action="ignore")
        for method, title in methods.items()
        if f"{method}alarms" in cells
    }
    print_table("Lowest coverage / most false alarms, in %", pd.DataFrame(worst))

    by_metric = cells.groupby("metric", sort=False)
    table = {
        "Cells": by_metric.size().astype(str),
        "Lowest coverage": percent(by_metric.coverage.min()),
        "Mean coverage": percent(by_metric.coverage.mean()),
        "Most without an interval": percent(by_metric.missing.max()),
        "Lowest coverage of a difference": percent(by_metric["difference covered"].min()),
    }
    print_table("By metric, in %", pd.DataFrame(table))

    flat = cells.reset_index()
    on_sites = flat.scenario.isin([s.name for s in runs.SCENARIOS if s.real and s.groups])
    if len(sites := flat[on_sites & (flat.metric == "roc_auc")].set_index(["scenario", "learner"])):
        table = {
            "Bias, pooled": sites["bare error"].map("{:+.3f}".format),
            "Bias, centred": sites["error"].map("{:+.3f}".format),
        }
        print_table("ROC AUC when one site is left out", pd.DataFrame(table))

    linear = flat[
        flat.scenario.isin([s.name for s in runs.SCENARIOS if s.n >= 1000 and not s.groups])
        & flat.learner.isin(["LDA", "least squares"])
        & flat.metric.isin(["f1", "roc_auc", "log_loss", "rmse"])
    ].set_index(["scenario", "metric"])
    if len(linear):
        own, bare = (
            (linear[width] / linear["ideal width"]).map("{:.2f}".format)
            for width in ("width", "bare width")
        )
        print_table("Width over the ideal (without the probe)", (own + " (" + bare + ")").unstack())

    if "power" in cells:
        power = cells[["bare power", "power", "ideal power"]].dropna()
        stable = power.index.get_level_values("learner").str.contains("less one")
        kinds = {"Two linear models": stable, "Other pairs": ~stable, "All": stable | True}
        means = pd.DataFrame({kind: power[rows].mean() for kind, rows in kinds.items()}).T
        means.columns = ["`from_predictions`", "`evaluate`", "Ideal"]
        print_table("Mean power, in %", percent(means).rename_axis("comparison"))


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.simulation", description=__doc__
    )
    parser.add_argument("--runs", type=int, default=1000, help="runs of each scenario")
    parser.add_argument("--only", default="", help="the scenarios whose name holds this, or 'bias'")
    parser.add_argument("--cells", help="a CSV file for every measure of every cell")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "The least populated class")
    seeds = range(FIRST_SEED, FIRST_SEED + options.runs)
    if chosen := [scenario for scenario in runs.SCENARIOS if options.only in scenario.name]:
        cells = pd.concat(
            measure(s, ((n, runs.cross_validate(s, n)) for n in seeds)) for s in chosen
        )
        if options.cells:
            cells.to_csv(options.cells)
        report(cells)
    if options.only in ("", "bias"):
        print_table("Bias of F1, in % of the true score", bias.of_f1(range(options.runs)))
        print_table("ROC AUC, mean over runs", bias.of_auc(range(options.runs)))


if __name__ == "__main__":
    main()
