"""What the input means is declared or proved, and never estimated from its values."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.metrics import accuracy_score, mean_absolute_error, roc_auc_score
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import cvagg
from cvagg.cli import main

N = 200
FOLDS = KFold(4, shuffle=True, random_state=0)


def scored_rows(seed=0):
    """Return the truth, a good model's probability of class 1, its labels and their folds."""
    rng = np.random.default_rng(seed)
    truth = (np.random.default_rng(99).random(N) < 0.3).astype(int)
    risk = 1 / (1 + np.exp(1.5 - 2.5 * truth - rng.normal(0, 1.2, N)))
    predicted = (risk > 0.5).astype(int)
    return pd.DataFrame(
        {"y_true": truth, "y_pred": predicted, "risk": risk, "fold": np.arange(N) % 4}
    )


def unless_refused(call, *, naming):
    """Return the answer, or None after a refusal that names the argument."""
    try:
        return call()
    except ValueError as error:
        if naming not in str(error):
            raise
        return None


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command on a table. Return its JSON, or raise its error as a ValueError."""
    monkeypatch.chdir(tmp_path)

    def run(table, options="", verb="report"):
        table.to_csv("table.csv", index=False)
        status = main([verb, "table.csv", *options.split(), "--format", "json"])
        out, err = capsys.readouterr()
        if status == 2:
            raise ValueError(err)
        return json.loads(out)

    return run


class TestAnIndexThatRecurs:
    @staticmethod
    def restarting(truth, *, alike=False):
        """Return five folds with the same truth, each indexed 0, 1, 2, ..."""
        rng = np.random.default_rng(0)
        noise = np.tile(rng.random(110), (5, 1)) if alike else rng.random((5, 110))
        folds = [
            pd.DataFrame({"y": truth, "score": 0.3 * truth + 0.7 * own, "fold": fold})
            for fold, own in enumerate(noise)
        ]
        return pd.concat(folds)

    @pytest.mark.parametrize("alike", [False, True], ids=["other scores", "equal scores"])
    @pytest.mark.parametrize(
        "truth",
        [np.arange(110) % 11 == 0, np.arange(110) % 2 == 0, np.arange(110) < 10],
        ids=["one case to ten controls", "alternating", "sorted"],
    )
    def test_a_count_that_restarts_in_each_fold_is_not_taken_for_ids(self, truth, alike):
        table = self.restarting(truth, alike=alike)
        result = unless_refused(
            lambda: cvagg.from_predictions(table.y, y_score=table.score, fold=table.fold),
            naming="row=",
        )
        assert result is None or result.coverage["n_rows"] == 550

    @pytest.mark.parametrize("n_rows", [110, 550])
    def test_row_decides_it(self, n_rows):
        table = self.restarting(np.arange(110) % 11 == 0)
        row = np.arange(550) % n_rows
        result = cvagg.from_predictions(table.y, y_score=table.score, fold=table.fold, row=row)
        assert result.coverage["n_rows"] == n_rows
        assert result.pooled("roc_auc") == pytest.approx(roc_auc_score(table.y, table.score))

    def test_truth_that_differs_refutes_ids(self):
        table = pd.concat(fold.reset_index() for _, fold in scored_rows().groupby("fold"))
        result = cvagg.from_predictions(table.y_true, table.y_pred, fold=table.fold)
        assert result.coverage == {"n_rows": N, "never_tested": 0, "tested_again": 0}

    @pytest.mark.parametrize("name", [int, "p{}".format], ids=["numbers", "text"])
    def test_it_never_becomes_groups(self, name):
        table = repeated_folds().set_index("id").rename(index=name)
        result = unless_refused(
            lambda: cvagg.from_predictions(table.y_true, table.y_pred, fold=table.fold), naming="="
        )
        assert result is None or "group" not in result.predictions


def repeated_folds():
    """Return three repeats of four folds, which reuse their folds' names."""
    rows = scored_rows().assign(id=np.arange(N))
    splits = RepeatedKFold(n_splits=4, n_repeats=3, random_state=0).split(rows)
    folds = [rows.iloc[test].assign(fold=n % 4, rep=n // 4) for n, (_, test) in enumerate(splits)]
    return pd.concat(folds, ignore_index=True)


class TestStoredDesigns:
    @staticmethod
    def windows(ids, **declared):
        """Return the result of folds that slide along the rows, 40 at a time."""
        rows = np.concatenate([np.arange(start, start + 40) for start in range(0, N - 39, 20)])
        table = scored_rows().iloc[rows].reset_index()
        return cvagg.from_predictions(
            table.y_true,
            table.y_pred,
            y_score=table.risk,
            fold=np.arange(len(rows)) // 40,
            row=ids[rows],
            **{name: values[rows] for name, values in declared.items()},
        )

    @staticmethod
    def first_fold_has_no_past(result):
        return np.isnan(np.asarray(result.tune_threshold("f1").fold_thresholds)[0])

    @pytest.mark.parametrize("ids", [np.arange(N), 1000 + 5.0 * np.arange(N)], ids=["int", "float"])
    def test_ids_that_slide_are_not_times(self, ids):
        sliding, scattered = self.windows(ids), self.windows(np.random.default_rng(0).permuted(ids))
        assert not self.first_fold_has_no_past(sliding)
        assert sliding.interval("accuracy") == pytest.approx(scattered.interval("accuracy"))

    def test_time_or_dates_as_ids_declare_time_folds(self):
        assert self.first_fold_has_no_past(self.windows(np.arange(N), time=np.arange(N)))
        assert self.first_fold_has_no_past(self.windows(pd.date_range("2024-01-01", periods=N)))

    def test_the_endings_of_fold_names_do_not_decide_the_repeats(self):
        table = repeated_folds().sort_values(["fold", "rep"])
        by_ending = "Fold" + table.fold.astype(str) + ".Rep" + table.rep.astype(str)

        def repeats(fold):
            result = cvagg.from_predictions(table.y_true, table.y_pred, fold=fold, row=table.id)
            return sorted(result.predictions.groupby("repeat").size())

        found = [
            unless_refused(lambda fold=fold: repeats(fold), naming="repeat=")
            for fold in (by_ending, by_ending + "." + table.fold.astype(str))
        ]
        assert found[0] == found[1]

    def test_repeat_declares_them(self):
        table = repeated_folds().sample(frac=1, random_state=0)
        result = cvagg.from_predictions(
            table.y_true, table.y_pred, fold=table.fold, repeat=table.rep, row=table.id
        )
        assert result.by("repeat", "accuracy").n_rows.to_dict() == {0: N, 1: N, 2: N}

    def test_carets_layout_declares_them(self, command):
        table = repeated_folds().sort_values(["id", "fold"])
        resample = "Fold" + (table.fold + 1).astype(str) + ".Rep" + (table.rep + 1).astype(str)
        columns = {"pred": table.y_pred, "obs": table.y_true, "rowIndex": table.id + 1}
        command(pd.DataFrame({**columns, "Resample": resample}), "--save caret.cvagg")
        assert list(cvagg.load("caret.cvagg").predictions.groupby("repeat").size()) == [N] * 3


class TestTheTask:
    @staticmethod
    def numbered(n_classes, accuracy):
        """Return classes, and predictions whose errors fall on a neighbouring class."""
        truth = np.arange(1020) % n_classes
        neighbour = np.where(truth == 0, 1, truth - 1)
        return truth, np.where(np.random.default_rng(0).random(1020) < accuracy, truth, neighbour)

    @pytest.mark.parametrize("n_classes", [10, 51, 90])
    def test_it_does_not_depend_on_how_good_the_predictions_are(self, n_classes):
        pairs = [self.numbered(n_classes, accuracy) for accuracy in (0.57, 0.46, 0.05)]
        pairs.append((pairs[0][0], np.random.default_rng(0).permuted(pairs[0][0])))
        assert len({cvagg.from_predictions(*pair).task for pair in pairs}) == 1

    def test_nor_does_it_in_the_command(self, command):
        pairs = [self.numbered(51, accuracy) for accuracy in (0.57, 0.46)]
        tables = [pd.DataFrame({"y_true": truth, "y_pred": guess}) for truth, guess in pairs]
        assert len({command(table)["task"] for table in tables}) == 1

    @pytest.mark.parametrize("accuracy", [0.57, 0.46])
    def test_it_can_be_declared(self, accuracy):
        pair = self.numbered(51, accuracy)
        classes = cvagg.from_predictions(*pair, task="classification")
        numbers = cvagg.from_predictions(*pair, task="regression")
        assert (classes.task, numbers.task) == ("multiclass", "regression")
        assert classes.pooled("accuracy") == pytest.approx(accuracy_score(*pair))
        assert numbers.pooled("mae") == pytest.approx(mean_absolute_error(*pair))

    @pytest.mark.parametrize("entry", ["evaluate", "cross_val_score"])
    @pytest.mark.parametrize("event_type", [bool, int])
    def test_a_survival_target_gets_the_models_own_scores(self, entry, event_type):
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(N, 2)), np.empty(N, [("event", event_type), ("time", float)])
        y["event"], y["time"] = rng.random(N) < 0.7, rng.exponential(np.exp(X[:, 0]))
        found = getattr(cvagg, entry)(Survival(), X, y, cv=FOLDS)
        if entry == "evaluate":
            assert found.task == "other"
            found = found.fold_scores(found.summary().index[0])
        np.testing.assert_allclose(found, cross_val_score(Survival(), X, y, cv=FOLDS))


class Survival(BaseEstimator):
    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(X, -np.log(y["time"]))[0]
        return self

    def predict(self, X):
        return X @ self.coef_

    def score(self, X, y):
        seen = y["event"].astype(bool)
        return np.corrcoef(self.predict(X)[seen], -y["time"][seen])[0, 1]


@pytest.mark.parametrize("name", ["pred_0", "score_0"])
class TestALoneScoreColumnThatEndsInZero:
    """It may be the first model's score, or the score of class 0."""

    @pytest.mark.parametrize("of_class", [1, 0])
    def test_its_name_alone_does_not_choose(self, name, of_class):
        table = scored_rows()
        score = (table.risk if of_class else 1 - table.risk).rename(name)
        auc = unless_refused(
            lambda: cvagg.from_predictions(table.y_true, y_score=score).pooled("roc_auc"),
            naming="y_score",
        )
        assert auc in (None, pytest.approx(roc_auc_score(table.y_true, table.risk)))

    def test_nor_does_it_in_the_command(self, name, command):
        table = scored_rows()
        file = table[["y_true", "fold"]].assign(**{name: table.risk})
        report = unless_refused(lambda: command(file, f"--score {name}"), naming="--score")
        if report is not None:
            expected = roc_auc_score(table.y_true, table.risk)
            assert report["metrics"]["roc_auc"]["pooled"] == pytest.approx(expected)

    def test_y_pred_can_prove_that_it_is_the_other_classes(self, name):
        table = scored_rows()
        score = (1 - table.risk).rename(name)
        result = cvagg.from_predictions(table.y_true, table.y_pred, y_score=score)
        assert result.pooled("roc_auc") == pytest.approx(roc_auc_score(table.y_true, table.risk))


class TestTheScoreOfThePredictedClass:
    @pytest.fixture
    def table(self):
        rows = scored_rows()
        return rows.assign(confidence=np.maximum(rows.risk, 1 - rows.risk))

    @pytest.mark.parametrize("options", ["", "--pred prediction_label --score prediction_score"])
    @pytest.mark.parametrize("labels", [[0, 1], ["stays", "leaves"]], ids=["numbers", "text"])
    def test_pycarets_columns_are_converted(self, table, labels, options, command):
        columns = {
            "churn": np.take(labels, table.y_true),
            "prediction_label": np.take(labels, table.y_pred),
            "prediction_score": table.confidence,
        }
        report = command(pd.DataFrame(columns), f"--true churn --pos-label {labels[1]} {options}")
        expected = roc_auc_score(table.y_true, table.risk)
        assert report["metrics"]["roc_auc"]["pooled"] == pytest.approx(expected)

    def test_elsewhere_the_predicted_labels_refute_it(self, table):
        with pytest.raises(ValueError, match="y_score"):
            cvagg.from_predictions(table.y_true, table.y_pred, y_score=table.confidence.to_numpy())

    def test_they_refute_it_in_the_command_too(self, table, command):
        with pytest.raises(ValueError, match="--score"):
            command(table.drop(columns="risk"), "--score confidence")

    def test_high_scores_with_a_high_cut_off_are_not_mistaken_for_it(self, table):
        score = 0.5 + table.risk / 2
        result = cvagg.from_predictions(table.y_true, table.y_pred, y_score=score)
        assert result.pooled("roc_auc") == pytest.approx(roc_auc_score(table.y_true, score))


class TestColumnsOfAFile:
    @pytest.fixture
    def cars(self):
        rng = np.random.default_rng(0)
        columns = {"weight": rng.uniform(1, 9, N), "group": rng.integers(12, size=N)}
        return pd.DataFrame({**columns, "time": np.arange(N), "origin": "Japan"})

    @staticmethod
    def evaluated(**options):
        rows = scored_rows()
        return cvagg.evaluate(GaussianNB(), rows[["risk"]], rows.y_true, cv=4, **options)

    @pytest.mark.parametrize("joined", [["weight", "origin"], ["weight"], ["group"], ["time"]])
    def test_a_column_joined_to_the_predictions_has_no_role(self, cars, joined, command):
        table = self.evaluated().predictions
        report = command(table.join(cars[joined]))
        expected = accuracy_score(table.y_true, table.y_pred)
        assert report["metrics"]["accuracy"]["pooled"] == pytest.approx(expected)
        assert report == command(table)

    def test_weights_count_if_cvagg_wrote_them_or_an_option_names_them(self, cars, command):
        plain = self.evaluated().predictions.join(cars[["weight", "origin"]])
        weighted = self.evaluated(sample_weight=cars.weight).predictions.join(cars.origin)
        expected = accuracy_score(plain.y_true, plain.y_pred, sample_weight=plain.weight)
        for report in (command(weighted), command(plain, "--weight weight")):
            assert report["metrics"]["accuracy"]["pooled"] == pytest.approx(expected)

    @pytest.fixture
    def stacked(self):
        models = [scored_rows(seed).assign(id=range(N), model=f"m{seed}") for seed in (0, 1)]
        return pd.concat(models).drop(columns="risk")

    @pytest.mark.parametrize("order", ["model", "id"])
    @pytest.mark.parametrize("verb", ["report", "compare"])
    def test_stacked_models_are_not_read_as_one(self, stacked, verb, order, command):
        with pytest.raises(ValueError, match="--model"):
            command(stacked.sort_values(order, kind="stable"), verb=verb)

    def test_the_option_tells_them_apart(self, stacked, command):
        models = command(stacked, "--model model --metric accuracy", verb="compare")["models"]
        for name, own in stacked.groupby("model"):
            expected = accuracy_score(own.y_true, own.y_pred)
            assert models[name]["metrics"]["accuracy"]["pooled"] == pytest.approx(expected)


class TestAColumnOfDates:
    NAMES = ("date", "order_date", "born")

    @staticmethod
    def date_findings(name, dates, cv):
        rows = scored_rows()
        model = make_pipeline(make_column_transformer(("passthrough", ["risk"])), GaussianNB())
        result = cvagg.evaluate(model, rows[["risk"]].assign(**{name: dates}), rows.y_true, cv=cv)
        return tuple(finding.code for finding in result.checks() if "dates" in finding.code)

    @pytest.mark.parametrize("cv", [FOLDS, KFold(4)], ids=["shuffled folds", "blocks"])
    def test_its_name_changes_no_finding(self, cv):
        dates = np.random.default_rng(0).permutation(pd.date_range("2024-01-01", periods=N))
        assert len({self.date_findings(name, dates, cv) for name in self.NAMES}) == 1

    @pytest.mark.parametrize("name", NAMES)
    def test_dates_in_order_are_the_rows_time(self, name):
        dates = pd.date_range("2024-01-01", periods=N)
        assert self.date_findings(name, dates, FOLDS) == ("shuffled-dates",)
