"""Quantiles and prediction intervals, as other tools write them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

import cvagg

RNG = np.random.default_rng(0)
TRUTH = RNG.poisson(20, 24)  # whole numbers, of which some recur
GUESS = (TRUTH + RNG.normal(0, 3, 24)).round(2)
QUANTILES = {0.1: GUESS - 4, 0.5: GUESS - 0.5, 0.9: GUESS + 3}
LONG = pd.concat(
    pd.DataFrame({"week": range(24), "y_true": TRUTH, "quantile_level": level, "y_pred": own})
    for level, own in QUANTILES.items()
)
DAYS = pd.date_range("2024-01-01", periods=25)
BACKTEST = pd.DataFrame({"ds": DAYS[1:], "cutoff": DAYS[:-1:4].repeat(4), "y": TRUTH})


def check(report, quantiles, point=None):
    pooled = {name: row["pooled"] for name, row in report["metrics"].items()}
    losses = [mean_pinball_loss(TRUTH, own, alpha=level) for level, own in quantiles.items()]
    low, high = quantiles[min(quantiles)], quantiles[max(quantiles)]
    assert report["n_rows"] == 24
    assert pooled["pinball"] == pytest.approx(np.mean(losses))
    assert pooled["interval_coverage"] == pytest.approx(np.mean((low <= TRUTH) & (high >= TRUTH)))
    assert pooled.get("mae") == (
        None if point is None else pytest.approx(abs(point - TRUTH).mean())
    )


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (LONG, ""),
        (LONG.sort_values(["week", "quantile_level"], ascending=False), ""),
        (LONG.sample(frac=1, random_state=0), "--id week"),
        (LONG.set_axis(["week", "observed", "quantile_level", "predicted"], axis=1), "--time week"),
        (LONG.rename(columns={"quantile_level": "tau"}), "--quantile tau --task regression"),
    ],
)
def test_a_row_for_each_quantile(document, table, options):
    table.to_csv("a.csv", index=False)
    check(document(f"report a.csv {options}"), QUANTILES, QUANTILES[0.5])


def test_stacked_models_and_subgroups_of_such_rows(document):
    table = LONG.assign(half=LONG.week // 12).sample(frac=1, random_state=0)
    pd.concat([table.assign(model="a"), table.assign(model="b", y_pred=20)]).to_csv("a.csv")
    found = document("compare a.csv --model model --id week --by half --metric mae")["by"]
    expected = abs(np.array([QUANTILES[0.5], [20] * 24]) - TRUTH).reshape(4, 12).mean(axis=1)
    assert [row["mae"] for row in found] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LONG.iloc[:-1], "", "forecast at line 25 needs one line for each of the 3 levels"),
        (LONG.sample(frac=1, random_state=0), "", "name each forecast with --id"),
        (LONG.rename(columns={"quantile_level": "quantile"}), "", "pass --quantile quantile"),
        (LONG.assign(quantile_level=LONG.quantile_level * 100), "", "between 0 and 1"),
        (LONG.rename(columns={"y_pred": "p"}), "--score p", "no column 'y_pred'"),
        (LONG[:24].drop(columns="quantile_level"), "--interval 0.9", "_lower and _upper"),
        (LONG.assign(y_true=[*LONG.y_true[:-1], "NaN"]), "", "missing value at line 73"),
        (BACKTEST.assign(yhat=[*GUESS[1:], np.inf], yhat_lower=1, yhat_upper=2), "", "at line 25"),
        (BACKTEST.assign(**{"yhat": 1, "yhat-lo-80": 0}), "--interval 0.9", "_lower and _upper"),
        (LONG, "--interval 90", "a share between 0 and 1"),
    ],
)
def test_what_is_unclear_is_refused(error, table, options, message):
    table.to_csv("a.csv", index=False)
    assert message in error(f"report a.csv {options}")


@pytest.mark.parametrize(
    ("model", "mark"), [("ETS", "-"), ("ETS", "."), ("ETS", " "), ("ETS-median", "-")]
)
def test_statsforecast(document, model, mark):
    quantiles = {0.0125: GUESS - 6, 0.1: GUESS - 4, 0.9: GUESS + 3, 0.9875: GUESS + 5}
    names = [
        f"ETS{mark}{end}".replace("-", mark) for end in ("lo-97.5", "lo-80", "hi-80", "hi-97.5")
    ]
    columns = dict(zip(names, quantiles.values(), strict=True))
    rival = {"AutoETS": 20, "AutoETS-lo-80": 15, "AutoETS-hi-80": 25, "Naive": 19}
    BACKTEST.assign(unique_id="a", **{model: GUESS}, **columns, **rival).to_csv(
        "a.csv", index=False
    )
    models = document(f"compare a.csv --pred {model} AutoETS Naive")["models"]
    check(models[model], quantiles, GUESS)
    check(models["AutoETS"], {0.1: np.full(24, 15), 0.9: np.full(24, 25)}, 20)
    assert models["Naive"]["task"] == "regression"


def test_prophet(document, output):
    low, high = QUANTILES[0.1], QUANTILES[0.9]
    BACKTEST.assign(yhat=GUESS, yhat_lower=low, yhat_upper=high).to_csv("a.csv", index=False)
    check(found := document("report a.csv --by horizon"), {0.1: low, 0.9: high}, GUESS)
    expected = abs(GUESS - TRUTH).reshape(6, 4).mean(axis=0)
    assert [row["mae"] for row in found["by"]] == pytest.approx(expected)
    assert "Prophet's default interval" in output("report a.csv")
    check(document("report a.csv --interval 0.95"), {0.025: low, 0.975: high}, GUESS)
    assert document("report a.csv --task regression")["task"] == "regression"


@pytest.mark.parametrize("levels", [[0.1, 0.5, 0.9], [0.1, 0.9]])
def test_a_results_own_predictions_read_back(document, levels):
    quantiles = {level: QUANTILES[level] for level in levels}
    columns, fold = np.column_stack([*quantiles.values()]), np.arange(24) % 3
    cvagg.from_predictions(TRUTH, columns, quantiles=levels, fold=fold).predictions.to_csv("a.csv")
    check(document("report a.csv"), quantiles, quantiles.get(0.5))
