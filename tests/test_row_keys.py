"""A row has a key: pandas arguments match by label, and arrays by position in the input."""

import json

import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, root_mean_squared_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor

import cvagg
from cvagg.cli import main

N = 200
INDEXES = {
    "range": pd.RangeIndex(N),
    "permuted": pd.Index(np.random.default_rng(1).permutation(N)),
    "text": pd.Index([f"p{n}" for n in range(N)]),
    "dates": pd.date_range("2024-01-01", periods=N),
    "levels": pd.MultiIndex.from_product([list("ba"), range(N // 2)], names=["site", "visit"]),
}
RECURRING = pd.Index(np.arange(N) % 50)
AS_MANY_AS_ROWS = ShuffleSplit(random_state=0)  # ten splits of a tenth
FOLDS = KFold(4, shuffle=True, random_state=0)

any_index = pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)


def people(index=INDEXES["range"]):
    """Return X, y and other columns. A model is right about men, and guesses about women."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N, 2)), index, ["a", "b"])
    about = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], N),
            "amount": rng.lognormal(2, 1, N),
            "family": rng.integers(40, size=N),
        },
        index,
    )
    y = pd.Series(np.where(about.sex == "m", X.a > 0, rng.random(N) < 0.5).astype(int), index)
    return X, y, about


def shuffled(values):
    return values.sample(frac=1, random_state=0)


def accuracy_by(table, key):
    right = np.asarray(table.y_true) == np.asarray(table.y_pred)
    return pytest.approx(pd.Series(right).groupby(np.asarray(key)).mean().to_dict())


def scored_by(result, key):
    return result.by(key, "accuracy")["accuracy"].to_dict()


def mean_cost(truth, flagged, *, fp, fn):
    truth, flagged = np.asarray(truth, dtype=bool), np.asarray(flagged, dtype=bool)
    return np.mean(np.asarray(fp) * (flagged & ~truth) + np.asarray(fn) * (truth & ~flagged))


def unless_refused(call, *, naming=""):
    """Return the answer, or None after a refusal that names the argument."""
    try:
        return call()
    except ValueError as error:
        if naming not in str(error):
            raise
        return None


class TestAsManyPredictionsAsRows:
    @staticmethod
    def evaluated(index):
        X, y, about = people(index)
        result = cvagg.evaluate(LogisticRegression(), X, y, cv=AS_MANY_AS_ROWS)
        table = result.predictions
        assert len(table) == N
        return result, table, about

    @any_index
    def test_by_takes_a_column_looked_up_at_the_predictions(self, index):
        result, table, about = self.evaluated(index)
        sex = about.sex.loc[table.index]
        assert scored_by(result, sex) == accuracy_by(table, sex)

    @any_index
    @pytest.mark.parametrize("form", [shuffled, np.asarray, list])
    def test_by_takes_a_column_of_the_input(self, index, form):
        result, table, about = self.evaluated(index)
        assert scored_by(result, form(about.sex)) == accuracy_by(table, about.sex.iloc[table.row])

    @any_index
    def test_subset_takes_a_mask_made_from_the_predictions(self, index):
        result, table, _ = self.evaluated(index)
        positives = result.subset(table.y_true == 1).predictions
        assert sorted(positives.row) == sorted(table.row[table.y_true == 1])

    @any_index
    def test_costs_may_be_looked_up_at_the_predictions(self, index):
        result, table, about = self.evaluated(index)
        amount = about.amount.loc[table.index]
        priced = result.at_threshold(0.5, cost={"fp": 3, "fn": amount})
        expected = mean_cost(table.y_true, table.y_score >= 0.5, fp=3, fn=amount)
        assert priced.pooled("cost_per_row") == pytest.approx(expected)

    def test_tuning_gives_one_cut_off_however_the_costs_are_listed(self):
        result, table, about = self.evaluated(INDEXES["text"])
        amount = about.amount.loc[table.index]
        lowest = min(
            mean_cost(table.y_true, table.y_score >= cut, fp=8, fn=amount) for cut in table.y_score
        )
        for listed in (amount, about.amount, shuffled(about.amount), about.amount.to_numpy()):
            cut = result.tune_threshold(cost={"fp": 8, "fn": listed}).threshold
            found = mean_cost(table.y_true, table.y_score >= cut, fp=8, fn=amount)
            assert found == pytest.approx(lowest)

    def test_a_page_matches_its_segments_by_label(self, tmp_path):
        result, table, about = self.evaluated(INDEXES["text"])
        pages = []
        for segments in (about[["sex"]], about[["sex"]].loc[table.index]):
            result.to_html(tmp_path / "page.html", segments=segments)
            pages.append((tmp_path / "page.html").read_text(encoding="utf-8"))
        is_same_page = pages[0] == pages[1]  # a diff of two pages would take minutes
        assert is_same_page

    def test_recurring_labels_pass_only_as_the_input_or_the_predictions_have_them(self):
        result, table, about = self.evaluated(RECURRING)
        sex = about.sex.iloc[table.row]
        assert scored_by(result, about.sex) == accuracy_by(table, sex)
        assert scored_by(result, sex) == accuracy_by(table, sex)
        assert unless_refused(lambda: result.by(shuffled(about.sex))) is None


class TestLengthDecidesNothing:
    def test_an_array_for_each_prediction_is_refused(self):
        X, y, about = people()
        result = cvagg.evaluate(GaussianNB(), X, y, cv=TimeSeriesSplit(3))
        sex = about.sex.to_numpy()[result.predictions.row]
        assert unless_refused(lambda: result.by(sex)) is None
        assert unless_refused(lambda: result.subset(sex == "f")) is None

    def test_a_subset_takes_an_array_for_the_input_and_none_for_its_own_rows(self):
        X, y, about = people()
        women = cvagg.evaluate(GaussianNB(), X, y, cv=FOLDS).subset(about.sex == "f")
        is_large, table = (about.amount > 8).to_numpy(), women.predictions
        assert scored_by(women, is_large) == accuracy_by(table, is_large[table.row])
        assert unless_refused(lambda: women.by(is_large[about.sex == "f"])) is None

    def test_a_series_of_the_right_length_with_other_labels_is_refused(self):
        X, y, about = people(INDEXES["text"])
        result = cvagg.evaluate(GaussianNB(), X, y, cv=FOLDS)
        assert unless_refused(lambda: result.by(about.sex.rename(str.upper))) is None


class TestStoredRowIds:
    @staticmethod
    def stored(ids):
        """Return two repeats as a tool would list them, fold by fold, and their result."""
        X, y, about = people()
        rows = about.assign(person=ids, y_true=y, y_pred=(X.a > 0).astype(int))
        splits = RepeatedKFold(n_splits=4, n_repeats=2, random_state=0).split(X)
        parts = [rows.iloc[test].assign(fold=n) for n, (_, test) in enumerate(splits)]
        table = pd.concat(parts, ignore_index=True)
        result = cvagg.from_predictions(
            table.y_true, table.y_pred, fold=table.fold, row=table.person
        )
        return table, result

    @pytest.fixture(params=["permuted", "text"])
    def ids(self, request):
        return INDEXES[request.param].to_numpy()

    @pytest.mark.parametrize("form", [pd.Series.copy, shuffled, np.asarray])
    def test_by_takes_the_tables_own_column(self, ids, form):
        table, result = self.stored(ids)
        assert scored_by(result, form(table.sex)) == accuracy_by(table, table.sex)

    def test_the_column_of_a_table_sorted_by_fold_meets_a_result_sorted_by_person(self, ids):
        table, _ = self.stored(ids)
        lines = table.sort_values("person")
        result = cvagg.from_predictions(
            lines.y_true, lines.y_pred, fold=lines.fold, row=lines.person
        )
        assert scored_by(result, table.sex) == accuracy_by(table, table.sex)

    def test_by_takes_a_column_indexed_by_the_ids(self, ids):
        table, result = self.stored(ids)
        sex = table.drop_duplicates("person").set_index("person").sex
        assert scored_by(result, sex) == accuracy_by(table, table.sex)

    def test_one_value_for_each_person_is_not_read_in_the_order_of_the_ids(self, ids):
        table, result = self.stored(ids)
        sex = table.drop_duplicates("person").sex.to_numpy()
        found = unless_refused(lambda: scored_by(result, sex))
        assert found is None or found == accuracy_by(table, table.sex)

    def test_a_part_of_the_tables_column_is_not_read_by_id(self):
        table, result = self.stored(INDEXES["permuted"].to_numpy())
        with pytest.raises(ValueError, match=r"could label the lines.*rename_axis"):
            result.by(table.drop_duplicates("person").sex)

    def test_lines_and_ids_that_agree_need_no_name(self):
        _, y, about = people()
        table = pd.concat([about.assign(y=y, fold=n) for n in range(2)], ignore_index=True)
        result = cvagg.from_predictions(table.y, table.y, fold=table.fold, row=table.index % N)
        assert result.by(about.sex).n_rows.to_dict() == about.sex.value_counts().to_dict()

    def test_a_column_of_the_predictions_is_read_although_the_ids_could_be_lines(self):
        X, y, _ = people()
        result = cvagg.from_predictions(y, (X.a > 0) * 1, row=INDEXES["permuted"].to_numpy())
        table = result.predictions
        assert scored_by(result, table.y_pred) == accuracy_by(table, table.y_pred)

    def test_the_very_index_of_a_shuffled_table_labels_its_lines(self):
        X, y, about = people(INDEXES["permuted"])
        result = cvagg.from_predictions(y, (X.a > 0) * 1, row=np.arange(N))
        assert scored_by(result, about.sex) == accuracy_by(result.predictions, about.sex)

    def test_an_index_that_both_tables_have_is_refused_where_their_orders_differ(self):
        X, y, about = people(INDEXES["range"])
        parts = {"late": X.a > 0, "early": X.b > 0}
        lines = pd.concat(about.assign(y=y, said=v * 1, repeat=k) for k, v in parts.items())
        result = cvagg.from_predictions(lines.y, lines.said, repeat=lines.repeat, row=lines.index)
        with pytest.raises(ValueError, match=r"both.*to_numpy"):
            result.by(result.predictions.y_pred)
        assert scored_by(result, lines.sex) == accuracy_by(
            lines.assign(y_true=lines.y, y_pred=lines.said), lines.sex
        )

    def test_subset_and_costs_take_the_tables_own_columns(self, ids):
        table, _ = self.stored(ids)
        result = cvagg.from_predictions(
            table.y_true, y_score=table.y_pred * 0.9, fold=table.fold, row=table.person
        )
        priced = result.at_threshold(0.5, cost={"fp": 3, "fn": table.amount})
        women = table[table.sex == "f"]
        expected = mean_cost(women.y_true, women.y_pred, fp=3, fn=women.amount)
        assert priced.subset(table.sex == "f").pooled("cost_per_row") == pytest.approx(expected)


class TestFoldModels:
    @pytest.mark.parametrize("method", ["predict", "predict_proba"])
    @pytest.mark.parametrize("index", ["range", "text"])
    def test_a_blend_matches_its_members_rows_by_label(self, method, index):
        X, _, _ = people(INDEXES[index])
        y, own = X.a + X.b > 0, {"a": X[["a"]], "b": X[["b"]]}
        members = {
            name: cvagg.evaluate(LogisticRegression(), columns, y, cv=FOLDS, keep_models=True)
            for name, columns in own.items()
        }
        blend = cvagg.blend(members)
        proba = sum(
            blend.weights[name] * np.mean([m.predict_proba(own[name]) for m in result.models], 0)
            for name, result in members.items()
        )
        expected = proba if method == "predict_proba" else proba[:, 1] > 0.5
        found = unless_refused(lambda: getattr(blend, method)({**own, "b": shuffled(own["b"])}))
        assert found is None or np.allclose(found, expected)

    @pytest.mark.parametrize("test_size", [0.8, 0.3])
    def test_a_constant_column_has_no_importance_in_a_blend(self, test_size):
        X, _, about = people()
        X, y = X.assign(constant=1.0), X.a + np.sin(3 * X.b) + about.amount / 20
        models = {"ridge": Ridge(), "neighbours": KNeighborsRegressor(3)}
        cv = ShuffleSplit(5, test_size=test_size, random_state=0)
        blend = cvagg.blend(cvagg.compare(models, X, y, cv=cv, keep_models=True), "rmse")
        table = blend.held_out.importance(X, "rmse", n_repeats=1)
        assert table.importance["constant"] == pytest.approx(0, abs=1e-12)

    def test_importance_matches_x_by_label(self):
        X, y, _ = people(INDEXES["text"])
        result = cvagg.evaluate(GaussianNB(), X, y, cv=FOLDS, keep_models=True)
        expected = result.importance(X, "log_loss", n_repeats=1)
        found = result.importance(shuffled(X), "log_loss", n_repeats=1)
        pd.testing.assert_frame_equal(found, expected)


def with_own_loop(X, y, old):
    return list(cvagg.PooledCV(old).folds(X, y))


REUSES = {
    "evaluate": lambda X, y, old: cvagg.evaluate(GaussianNB(), X, y, cv=old),
    "compare": lambda X, y, old: cvagg.compare({"old": old, "new": GaussianNB()}, X, y),
    "drop-in": lambda X, y, old: cvagg.cross_validate(GaussianNB(), X, y, cv=old),
    "own loop": with_own_loop,
}


class TestAnEarlierResultsFolds:
    @pytest.fixture
    def sorted_by_class(self):
        X, _, _ = people()
        y, groups = np.repeat([0, 1], N // 2), np.arange(N) // 5
        within_class = np.lexsort((X.b, y))
        old = cvagg.evaluate(GaussianNB(), X, y, groups=groups, cv=4)
        return X, y, old, X.iloc[within_class].reset_index(drop=True)

    @pytest.mark.parametrize("reuse", REUSES.values(), ids=REUSES)
    def test_rows_that_moved_within_their_class_are_refused(self, sorted_by_class, reuse):
        X, y, old, moved = sorted_by_class
        assert reuse(X, y, old)
        assert unless_refused(lambda: reuse(moved, y, old)) is None

    @pytest.mark.parametrize(
        "change", [np.asarray, lambda X: X[["a"]].assign(new=X.b**2)], ids=["array", "new column"]
    )
    def test_one_old_column_in_a_new_order_shows_it(self, sorted_by_class, change, tmp_path):
        X, y, old, moved = sorted_by_class
        old.save(tmp_path / "old.cvagg")
        for earlier in (old, cvagg.load(tmp_path / "old.cvagg")):
            assert REUSES["evaluate"](change(X), y, earlier)
            with pytest.raises(ValueError, match="X"):
                REUSES["evaluate"](change(moved), y, earlier)

    def test_two_targets_in_the_same_order_do_not_show_that_the_rows_are_the_same(self):
        X, _, about = people()
        by_amount, by_a = np.argsort(about.amount.to_numpy()), np.argsort(X.a.to_numpy())
        old = cvagg.evaluate(Ridge(), X.to_numpy()[by_amount], np.sort(about.amount), cv=FOLDS)
        with pytest.raises(ValueError, match=r"\b[Xy]\b"):
            cvagg.evaluate(Ridge(), X.to_numpy()[by_a], np.sort(X.a), cv=old)

    @pytest.mark.parametrize("target", [np.log, np.sin], ids=["recoded", "unrelated"])
    def test_named_rows_may_have_another_target(self, target):
        X, _, about = people(INDEXES["text"])
        old = cvagg.evaluate(Ridge(), X, about.amount, cv=FOLDS)
        new = cvagg.evaluate(Ridge(), X, y := target(about.amount), cv=old)
        expected = root_mean_squared_error(y, cross_val_predict(Ridge(), X, y, cv=FOLDS))
        assert new.pooled("rmse") == pytest.approx(expected)


class GroupWatcher(GaussianNB):
    """Fails if it is scored on a group that it was fitted on. X's last column is the group."""

    def fit(self, X, y):
        self.groups_ = set(np.asarray(X)[:, -1])
        return super().fit(X, y)

    def score(self, X, y):
        assert self.groups_.isdisjoint(np.asarray(X)[:, -1]), "an inner fold divides a group"
        return super().score(X, y)


class TestInnerFolds:
    @staticmethod
    def evaluate(*steps):
        X, _, _ = people()
        y, groups = np.repeat([0, 1], N // 2), np.arange(N) // 5
        search = GridSearchCV(
            GroupWatcher(), {"var_smoothing": [1e-9]}, cv=GroupKFold(3), error_score="raise"
        )
        model = make_sampling_pipeline(*steps, search)
        return cvagg.evaluate(model, np.column_stack([X, groups]), y, groups=groups, cv=2)

    def test_groups_reach_a_search_in_a_pipeline(self):
        assert self.evaluate().coverage["n_rows"] == N

    def test_an_unchanged_y_does_not_show_that_a_sampler_kept_the_rows_in_order(self):
        def reorder_within_class(X, y):
            return X[np.lexsort((X[:, 0], y))], y

        try:
            self.evaluate(FunctionSampler(func=reorder_within_class))
        except ValueError as error:
            if "groups" not in str(error) or isinstance(error.__cause__, AssertionError):
                raise


class TestAFixedModelBesideAnEstimator:
    @pytest.mark.parametrize("index", ["range", "text", "levels"])
    @pytest.mark.parametrize("given", ["sample_weight", "groups"])
    def test_its_weights_and_groups_are_matched_by_label(self, index, given):
        X, y, about = people(INDEXES[index])
        column = about.amount if given == "sample_weight" else about.family
        in_use = cvagg.from_predictions(
            shuffled(y), shuffled((X.b > 0).astype(int)), **{given: shuffled(column)}
        )
        cv = FOLDS if given == "sample_weight" else GroupKFold(4)
        results = cvagg.compare({"in use": in_use, "new": GaussianNB()}, X, y, cv=cv).results

        weights, groups = (column, None) if given == "sample_weight" else (None, column)
        new = cross_val_predict(GaussianNB(), X, y, cv=cv, groups=groups)
        for name, predicted in {"in use": X.b > 0, "new": new}.items():
            expected = accuracy_score(y, predicted, sample_weight=weights)
            assert results[name].pooled("accuracy") == pytest.approx(expected)

    @pytest.mark.parametrize("order", [["in use", "new"], ["new", "in use"]], ids=" then ".join)
    @pytest.mark.parametrize("time", [INDEXES["dates"], np.arange(N)], ids=["dates", "steps"])
    def test_its_times_keep_the_estimator_from_training_on_the_future(self, time, order):
        # A model that predicts its training mean shows which rows it was fitted on.
        X, y = np.zeros((N, 1)), np.arange(N) + 0.5
        models = {"in use": cvagg.from_predictions(y, y - 3, time=time), "new": LinearRegression()}
        comparison = unless_refused(
            lambda: cvagg.compare({name: models[name] for name in order}, X, y), naming="cv"
        )
        if comparison is not None:
            folds = comparison.results["new"].predictions.groupby("fold")
            assert (folds.y_pred.max() < folds.y_true.min()).all()


class TestAHeldOutResultInAComparison:
    @pytest.mark.parametrize("order", [["tuned", "new"], ["new", "tuned"]], ids=" then ".join)
    @pytest.mark.parametrize("index", ["range", "permuted"])
    def test_an_estimator_gets_the_same_prices(self, index, order):
        X, y, about = people(INDEXES[index])
        result = cvagg.evaluate(LogisticRegression(), X, y, cv=FOLDS)
        held_out = result.tune_threshold(cost={"fp": 8, "fn": about.amount}).held_out
        models = {"tuned": held_out, "new": GaussianNB()}
        summary = cvagg.compare({name: models[name] for name in order}, X, y).summary(
            "cost_per_row"
        )
        flagged = {
            "tuned": held_out.predictions.sort_values("row").y_pred,
            "new": cross_val_predict(GaussianNB(), X, y, cv=FOLDS),
        }
        expected = {name: mean_cost(y, own, fp=8, fn=about.amount) for name, own in flagged.items()}
        assert summary.headline.to_dict() == pytest.approx(expected)

    @pytest.mark.parametrize(
        "goal", [{"top": 0.2}, {"metric": "mcc"}, {"cost": {"fp": 1, "fn": 4}}], ids=str
    )
    def test_the_order_of_the_models_changes_nothing(self, goal):
        X, y, _ = people()
        plain = cvagg.evaluate(LogisticRegression(), X, y, cv=FOLDS)
        tuned = plain.tune_threshold(**goal).held_out
        one = cvagg.compare({"tuned": tuned, "plain": plain})
        other = cvagg.compare({"plain": plain, "tuned": tuned})
        assert one.metric == other.metric
        pd.testing.assert_frame_equal(one.summary().sort_index(), other.summary().sort_index())

    @pytest.mark.parametrize("order", [["plain", "tuned"], ["tuned", "plain"]], ids=" then ".join)
    def test_the_command_compares_it_with_its_time_result(self, order, tmp_path, capsys):
        X, y, _ = people(INDEXES["dates"])
        model, cv = LogisticRegression(), TimeSeriesSplit(4)
        plain = cvagg.evaluate(model, X, y, cv=cv)
        tuned = plain.tune_threshold("f1").held_out
        plain.save(tmp_path / "plain.cvagg")
        tuned.save(tmp_path / "tuned.cvagg")

        files = [str(tmp_path / f"{name}.cvagg") for name in order]
        status = main(["compare", *files, "--metric", "roc_auc", "accuracy", "--format", "json"])
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        later_folds = cross_val_score(model, X, y, cv=cv, scoring="roc_auc")[1:]
        models = json.loads(out)["models"]
        for name in order:
            untested, *scores = models[name]["metrics"]["roc_auc"]["fold_scores"]
            assert (untested, scores) == (None, pytest.approx(later_folds))
        expected = accuracy_score(tuned.predictions.y_true, tuned.predictions.y_pred)
        assert models["tuned"]["metrics"]["accuracy"]["headline"] == pytest.approx(expected)


class TestStoredPositions:
    """Another tool's table, in the order of the folds, whose ids are the positions of the rows."""

    @staticmethod
    def both(cv):
        X, y, about = people()
        result = cvagg.evaluate(GaussianNB(), X.to_numpy(), y.to_numpy(), cv=cv)
        table = result.predictions.sort_values("fold", kind="stable", ignore_index=True)
        stored = cvagg.from_predictions(table.y_true, table.y_pred, fold=table.fold, row=table.row)
        return result, stored, table, about

    def test_as_many_lines_as_people_does_not_make_their_column_the_tables(self):
        _, stored, table, about = self.both(AS_MANY_AS_ROWS)
        with pytest.raises(ValueError, match="could label the lines"):
            stored.by(about.sex, "accuracy")
        sex = about.sex[table.row].reset_index(drop=True)
        expected = (table.y_true == table.y_pred).groupby(sex).mean().tolist()
        for key in sex, about.sex.rename_axis("id"):
            assert stored.by(key, "accuracy").accuracy.tolist() == pytest.approx(expected)

    @pytest.mark.parametrize(
        "cv",
        [FOLDS, ShuffleSplit(20, test_size=5, random_state=0), ShuffleSplit(1, random_state=0)],
        ids=["k-fold", "random splits", "one split"],
    )
    def test_it_pairs_with_the_result_on_arrays(self, cv):
        result, stored, _, _ = self.both(cv)
        for models in {"a": result, "b": stored}, {"a": stored, "b": result}:
            pair = cvagg.compare(models, scoring="accuracy").pairwise().iloc[0]
            assert (pair.difference, pair.p_value) == (0, 1)


def test_an_estimator_beside_a_drop_in_gets_its_negated_scorer():
    X, y, _ = people()
    old = cvagg.cross_val_score(GaussianNB(), X, y, cv=FOLDS, scoring="neg_log_loss").result
    summary = cvagg.compare({"old": old, "new": LogisticRegression()}, X, y).summary()
    expected = cross_val_score(LogisticRegression(), X, y, cv=FOLDS, scoring="neg_log_loss")
    assert summary["mean"]["new"] == pytest.approx(expected.mean())


def test_a_comparison_names_tasks_that_differ():
    y = np.arange(30) % 3
    results = {
        task: cvagg.from_predictions(y, y, task=task) for task in ("multiclass", "regression")
    }
    with pytest.raises(ValueError, match="Pass the same task="):
        cvagg.compare(results)


class TestInputsInDifferentOrders:
    @pytest.fixture
    def table(self):
        rng = np.random.default_rng(0)
        risk = rng.random(200)
        columns = {"y": rng.random(200) < risk, "risk": risk, "fold": np.arange(200) % 4}
        return pd.DataFrame(columns | {"sex": rng.integers(2, size=200)}, rng.permutation(200))

    def pooled(self, table, **design):
        return cvagg.from_predictions(table.y, table.risk > 0.5, y_score=table.risk, **design)

    def test_an_array_has_no_one_order_to_follow(self, table, tmp_path):
        other = shuffled(table)
        a, b = self.pooled(table, fold=table.fold), self.pooled(other, fold=other.fold)
        cvagg.blend({"a": a, "b": b}).held_out.save(tmp_path / "blend.cvagg")
        fixed = cvagg.compare({"a": a, "in use": self.pooled(other)}).results["in use"]
        expected = (table.y == (table.risk > 0.5)).groupby(table.sex).mean().tolist()
        for joined in (cvagg.load(tmp_path / "blend.cvagg"), fixed):
            assert joined.by(table.sex, "accuracy")["accuracy"].tolist() == pytest.approx(expected)
            with pytest.raises(ValueError, match="different orders"):
                joined.by(other.sex.to_numpy())
        with pytest.raises(ValueError, match="different orders"):
            cvagg.compare({"a": a, "b": b}).to_html(segments={"sex": table.sex.to_numpy()})

    def test_a_default_index_may_be_the_lines_or_the_ids(self, table):
        lines = table.rename_axis("id").reset_index()
        result = self.pooled(lines, fold=lines.fold, row=lines.id)
        with pytest.raises(ValueError, match="rename_axis"):
            result.by(table.sex.sort_index())
        by_id, by_line = result.by(table.sex.rename_axis("id")), result.by(lines.sex.to_numpy())
        assert by_id.to_numpy() == pytest.approx(by_line.to_numpy())


def _stored(index):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.integers(0, 2, 18) for name in ("y", "said", "half")}, index)


OVERLAPPING = pd.IntervalIndex.from_tuples([(n, n + 3) for n in range(18)])
CUBE = pd.MultiIndex.from_product([range(3), range(3), ["x", "y"]], names=["a", None, None])


@pytest.mark.parametrize(
    ("index", "reorder"),
    [
        (OVERLAPPING, lambda rows: rows[::-1]),
        (pd.CategoricalIndex(OVERLAPPING), lambda rows: rows[::-1]),
        (CUBE, lambda rows: rows.reorder_levels([1, 2, 0])[::-1]),
        (CUBE, lambda rows: rows.swaplevel(0, 1).sort_index()),  # the same tuples, of other rows
    ],
    ids=["intervals", "categories", "levels", "swapped levels"],
)
def test_overlapping_intervals_and_reordered_levels_are_matched_by_label(index, reorder):
    rows = _stored(index)
    moved = reorder(rows)
    expected = (rows.y == rows.said).groupby(rows.half.to_numpy()).mean().tolist()
    result = cvagg.from_predictions(rows.y, rows.said)
    by_id = cvagg.from_predictions(rows.y.to_numpy(), rows.said.to_numpy(), row=index)
    for own in (result, by_id):
        for key in (moved.half, pd.concat([moved.half, moved.half])):
            assert own.by(key, "accuracy")["accuracy"].tolist() == pytest.approx(expected)
    both = cvagg.compare({"a": result, "b": cvagg.from_predictions(moved.y, moved.said)})
    assert both.pairwise()["difference"].item() == 0
    with pytest.raises(ValueError, match="in another order"):
        cvagg.from_predictions(rows.y, moved.said)


def test_a_point_within_an_interval_is_not_its_label():
    rows = _stored(np.arange(18) + 0.5)
    with pytest.raises(ValueError, match=r"lacks the row 0\.5"):
        cvagg.from_predictions(rows.y, rows.said).by(rows.half.set_axis(pd.interval_range(0, 18)))


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_outputs_in_another_order_pair_by_name(task):
    rng = np.random.default_rng(0)
    truth = pd.DataFrame(rng.integers(0, 2, (60, 3)), columns=[*"abc"])
    first, second = (0.3 * truth + 0.7 * rng.random((60, 3)) for _ in range(2))
    argument, metric = ("y_pred", "rmse") if task == "regression" else ("y_score", "roc_auc")

    def results(order):
        given = {"first": (truth, first), "second": (truth[[*order]], second[[*order]])}
        return {
            name: cvagg.from_predictions(y, **{argument: said}, fold=np.arange(60) % 3, task=task)
            for name, (y, said) in given.items()
        }

    def numbers(order):
        pair = cvagg.compare(results(order), scoring=metric).pairwise()
        blended = cvagg.blend(results(order))
        ends = pair[["difference", "ci_low", "ci_high"]].iloc[0]
        return [*ends, *blended.weights, blended.held_out.headline(metric)]

    assert numbers("cab") == pytest.approx(numbers("abc"))
    renamed = cvagg.from_predictions(
        truth.set_axis([*"cab"], axis=1), **{argument: second.to_numpy()}, task=task
    )
    with pytest.raises(ValueError, match="true values differ"):
        cvagg.compare({"first": results("abc")["first"], "renamed": renamed})
