"""`EarlyStopping` gives a booster's own model on the same validation rows, under any settings."""

import lightgbm
import numpy as np
import pytest
import xgboost
from catboost import CatBoostClassifier, Pool
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm.basic import _ConfigAliases
from sklearn.ensemble import HistGradientBoostingClassifier

from cvagg import EarlyStopping

from ..support import classes
from .test_early_stopping import CAT, QUIET, needs_x_val, validation_mask

pytestmark = pytest.mark.filterwarnings("ignore")
LABELS = [(0, 1, 2), (1, 2, 3), ("0", "1", "2"), ("1", "2", "3"), ("a", "b", "c")]
FACTORS = st.sampled_from([0.2, 4, 9])
WAITS = st.integers(1, 30)
GAINS = st.sampled_from([0, 0.003, 0.03])


def some(draw, **options):
    return draw(st.fixed_dictionaries({}, optional=options))


def one_of(*values):
    return st.sampled_from(values)


class Problem:
    """Drawn rows, divided as `EarlyStopping` divides them."""

    def __init__(self, draw, labels=LABELS):
        shares = draw(one_of((0.75, 0.25), (0.3, 0.7), (0.5, 0.3, 0.2)))
        self.X, self.codes = classes(200, shares, seed=draw(st.integers(0, 99)))
        self.labels, self.is_binary = draw(one_of(*labels))[: len(shares)], len(shares) == 2
        self.y = np.array(self.labels)[self.codes]
        self.weight = np.random.default_rng(0).lognormal(0, draw(one_of(0, 0.5)), 200)
        self.held, self.patience = validation_mask(200, 0.2, self.y), draw(st.integers(2, 8))
        self.train = self.X[~self.held], self.y[~self.held]
        self.valid = self.X[self.held], self.y[self.held]
        self.balanced = 1 / np.bincount(self.codes[~self.held])

    def class_weight(self, draw, keys):
        """Draw that setting, and return it with each class's weight."""
        code, factor = draw(st.integers(0, len(keys) - 1)), draw(FACTORS)
        ones = np.ones(len(keys))
        favoured = np.where(np.arange(len(keys)) == code, factor, ones)
        return draw(
            one_of((None, ones), ({keys[code]: factor}, favoured), ("balanced", self.balanced))
        )

    def fit(self, booster, **params):
        return booster.fit(*self.train, sample_weight=self.weight[~self.held], **params)

    def valid_weight(self, by_class):
        return (self.weight * by_class[self.codes])[self.held]

    def check(self, booster, rounds, proba, **params):
        model = EarlyStopping(booster, patience=self.patience)
        model.fit(self.X, self.y, self.weight, **params)
        assert model.best_iteration_ == rounds
        np.testing.assert_allclose(model.predict_proba(self.X), proba, atol=1e-7)


@settings(max_examples=40)
@given(st.data())
def test_lightgbm(data):
    def alias(name):
        return draw(one_of(*_ConfigAliases.get_sorted(name)))

    draw = data.draw
    rows = Problem(draw)
    metrics = (
        ["auc", "binary_logloss", "binary_error"]
        if rows.is_binary
        else ["multi_error", "multi_logloss"]
    )
    setting, by_class = rows.class_weight(draw, rows.labels)
    own = {**QUIET, "n_estimators": 40, "num_leaves": 4, "class_weight": setting}
    own[alias("metric")] = draw(st.lists(one_of(*metrics), min_size=1, unique=True))
    own[alias("boosting")] = draw(one_of("gbdt", "GBDT", "goss"))
    own |= some(draw, first_metric_only=st.booleans(), early_stopping_min_delta=GAINS)
    heeded = rows.is_binary and draw(one_of(True, True, False))
    if rows.is_binary:
        own[alias("objective")] = "binary" if heeded else "cross_entropy"
    if draw(st.booleans()):
        own["scale_pos_weight"] = draw(FACTORS)
        by_class = by_class * ([1, own["scale_pos_weight"]] if heeded else 1)
    else:
        own[alias("is_unbalance")] = flag = draw(one_of(True, "true", False, "false"))
        by_class = by_class * (rows.balanced if heeded and flag in (True, "true") else 1)
    rule = draw(st.none() | st.tuples(st.booleans(), st.just(False), GAINS))

    def callbacks(rounds):
        return [lightgbm.early_stopping(rounds, *rule)] if rule else []

    theirs = rows.fit(
        lightgbm.LGBMClassifier(**own, early_stopping_round=0 if rule else rows.patience),
        eval_set=[rows.valid],
        eval_sample_weight=[rows.valid_weight(by_class)],
        callbacks=callbacks(rows.patience),
    )
    booster = lightgbm.LGBMClassifier(**own, **some(draw, **{alias("early_stopping_round"): WAITS}))
    proba = theirs.predict_proba(rows.X)
    rows.check(booster, theirs.best_iteration_, proba, callbacks=callbacks(draw(WAITS)))


@settings(max_examples=20)
@given(st.data())
def test_xgboost(data):
    draw = data.draw
    rows = Problem(draw, LABELS[:1])
    metrics = ["auc", "logloss", "error"] if rows.is_binary else ["auc", "mlogloss", "merror"]
    own = {"n_estimators": 25, "max_depth": 2, "n_jobs": 1, "verbosity": 0}
    own["eval_metric"] = draw(st.lists(one_of(*metrics), min_size=1, unique=True))
    own |= some(draw, scale_pos_weight=FACTORS, subsample=st.just(0.7), eta=st.just(0.1))
    # XGBoost takes LightGBM's settings too, and ignores them.
    own |= some(draw, class_weight=st.just({1: 9}), is_unbalance=st.just(True))
    by_class = np.array([1, own.get("scale_pos_weight", 1)] if rows.is_binary else [1, 1, 1])
    rule = some(
        draw, min_delta=GAINS, metric_name=one_of(*own["eval_metric"]), save_best=st.booleans()
    )

    def booster(rounds):
        if not rule:
            return xgboost.XGBClassifier(**own, early_stopping_rounds=rounds)
        stop = xgboost.callback.EarlyStopping(rounds=rounds, **rule)
        return xgboost.XGBClassifier(**own, callbacks=[stop])

    weights = [rows.valid_weight(by_class)]
    theirs = rows.fit(
        booster(rows.patience), eval_set=[rows.valid], sample_weight_eval_set=weights, verbose=False
    )
    rows.check(booster(draw(WAITS)), theirs.best_iteration + 1, theirs.predict_proba(rows.X))


@settings(max_examples=15)
@given(st.data())
def test_catboost(data):
    draw = data.draw
    rows = Problem(draw)
    factors = [draw(FACTORS) for _ in rows.labels]
    own = {**CAT, draw(one_of("iterations", "n_estimators", "num_trees")): 25, "border_count": 8}
    own |= draw(
        one_of(
            {},
            {"class_weights": factors},
            {"class_weights": dict(zip(rows.labels, factors, strict=True))},
            {"auto_class_weights": "Balanced"},
        )
    )
    own |= some(
        draw,
        eta=st.just(0.7),
        eval_metric=one_of("AUC", "Accuracy"),
        use_best_model=st.booleans(),
        best_model_min_trees=st.integers(1, 20),
    )
    pool = Pool(*rows.valid, weight=rows.weight[rows.held])
    theirs = rows.fit(CatBoostClassifier(**own), eval_set=pool, early_stopping_rounds=rows.patience)
    own |= some(
        draw, od_pval=st.just(0.01), **{draw(one_of("od_wait", "early_stopping_rounds")): WAITS}
    )
    rows.check(CatBoostClassifier(**own), theirs.tree_count_, theirs.predict_proba(rows.X))


@needs_x_val
@settings(max_examples=15)
@given(st.data())
def test_histogram_boosting(data):
    draw = data.draw
    rows = Problem(draw)
    setting, by_class = rows.class_weight(draw, range(len(rows.labels)))
    own = {"max_iter": 15, "max_depth": 2, "max_bins": 8, "learning_rate": 0.3}
    own |= {"class_weight": setting, **some(draw, tol=GAINS, scoring=st.just("accuracy"))}
    theirs = rows.fit(
        HistGradientBoostingClassifier(**own, early_stopping=True, n_iter_no_change=rows.patience),
        X_val=rows.valid[0],
        y_val=rows.valid[1],
        sample_weight_val=rows.valid_weight(by_class),
    )
    scores = theirs.validation_score_[1:].round(12)
    own |= some(
        draw,
        n_iter_no_change=WAITS,
        early_stopping=one_of("auto", False, True),
        validation_fraction=st.none(),
    )
    proba = list(theirs.staged_predict_proba(rows.X))[scores.argmax()]
    rows.check(HistGradientBoostingClassifier(**own), scores.argmax() + 1, proba)
