"""A fit parameter that predictions need too is never dropped in silence."""

import numpy as np
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.dummy import DummyRegressor
from sklearn.pipeline import Pipeline
from xgboost import XGBRegressor

import cvagg

from ..support import numbers, quietly
from .test_early_stopping import CAT, QUIET

X, _ = numbers(300)
EXPOSURE = np.random.default_rng(0).lognormal(size=300)
y = np.random.default_rng(1).poisson(EXPOSURE * np.exp(1 + X[:, 0] / 2))
OFFSET = np.log(EXPOSURE)
XGB = XGBRegressor(objective="count:poisson", n_estimators=20, max_depth=2, n_jobs=1)


class Glm(DummyRegressor):
    def fit(self, X, y, exposure=None, sample_weight=None):
        return super().fit(X, y)

    def predict(self, X, exposure=None, sample_weight=None):
        return super().predict(X)


MODELS = [
    (XGB, "base_margin"),
    (LGBMRegressor(**QUIET), "init_score"),
    (CatBoostRegressor(**CAT), "baseline"),
    (Glm(), "exposure"),
    (cvagg.EarlyStopping(XGB), "base_margin"),
    (ms.GridSearchCV(Pipeline([("last", Glm())]), {}), "last__exposure"),
]


@pytest.mark.parametrize(("model", "key"), MODELS)
def test_every_entry_point_refuses_an_offset(model, key):
    message = f"{key}.*needed to predict.*y / exposure"
    with pytest.raises(ValueError, match=message):
        cvagg.evaluate(model, X, y, params={key: OFFSET})
    with pytest.raises(ValueError, match=message):
        cvagg.compare({"a": model, "b": model}, X, y, params={key: list(OFFSET)})
    with pytest.raises(ValueError, match=message):
        cvagg.PooledGridSearchCV(model, {}).fit(X, y, **{key: OFFSET})


def test_an_offset_is_known_under_a_routed_alias():
    with config_context(enable_metadata_routing=True):
        model = Pipeline([("last", Glm().set_fit_request(exposure="years"))])
        with pytest.raises(ValueError, match=r"'years'.*needed to predict"):
            cvagg.evaluate(model, X, y, params={"years": EXPOSURE})


def test_weights_and_an_empty_offset_pass():
    result = cvagg.evaluate(Glm(), X, y, params={"sample_weight": EXPOSURE, "exposure": None})
    assert len(result.predictions) == 300


@pytest.mark.parametrize("model", [XGB, cvagg.EarlyStopping(XGB)])
def test_the_drop_ins_give_scikit_learn_s_scores_and_a_finding(model):
    given = {"params": {"base_margin": OFFSET}, "cv": 2}
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        scores = cvagg.cross_val_score(model, X, y, **given)
    assert "needed to predict" in str(caught[-1].message)
    np.testing.assert_allclose(scores, quietly(ms.cross_val_score, model, X, y, **given), 1e-5)
    assert "offset" in [finding.code for finding in scores.result.checks()]


def test_early_stopping_leaves_predictions_with_an_offset_to_its_booster():
    model = cvagg.EarlyStopping(XGB).fit(X, y, base_margin=OFFSET)
    with pytest.raises(ValueError, match=r"base_margin.*model_"):
        model.predict(X)
    assert np.corrcoef(model.model_.predict(X, base_margin=OFFSET), y)[0, 1] > 0.9


def test_a_shipped_model_refuses_an_offset():
    shipped = cvagg.evaluate(Glm(), X, y).to_estimator(Glm())
    with pytest.raises(ValueError, match=r"exposure.*needed to predict"):
        shipped.fit(X, y, exposure=EXPOSURE)
