"""Any mix of shortcuts gives the predictions, scores and intervals of the plain route."""

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import Pipeline, make_pipeline
from lightgbm import LGBMClassifier
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MaxAbsScaler
from xgboost import XGBClassifier

import cvagg

from ..support import quietly
from .test_sizes import LIGHT, sized
from .test_text import corpus
from .watching import Saved

FIRST_STEPS = [
    make_column_transformer((TfidfVectorizer(max_features=12), "text"), ("passthrough", ["x"])),
    make_column_transformer((CountVectorizer(min_df=2, dtype=float), "text")),
    make_column_transformer(("passthrough", ["x", "coarse"])),
]
MIDDLE_STEPS = ["passthrough", MaxAbsScaler(), SelectKBest(k=2), RandomOverSampler(random_state=0)]
LAST_STEPS = [
    KNeighborsClassifier(),
    KNeighborsClassifier(weights="distance", metric="cosine"),
    ExtraTreesClassifier(random_state=0),
    GradientBoostingClassifier(subsample=0.8, random_state=0),
    LGBMClassifier(colsample_bytree=0.7, **LIGHT),
    XGBClassifier(subsample=0.8, n_jobs=1),
]
SPLITTERS = [ms.KFold(3), ms.ShuffleSplit(2, test_size=0.3, random_state=0), ms.TimeSeriesSplit(2)]


class Plain(Pipeline):
    """A subclass may do anything, so it gets no shortcut."""


@settings(max_examples=15)
@given(
    first=st.sampled_from(FIRST_STEPS),
    middles=st.lists(st.sampled_from(MIDDLE_STEPS), min_size=1, max_size=2),
    last=st.sampled_from(LAST_STEPS),
    sizes=st.lists(st.integers(1, 6), min_size=2, max_size=2),
    cv=st.sampled_from(SPLITTERS),
    seed=st.integers(0, 99),
)
def test_shortcuts_change_nothing(first, middles, last, sizes, cv, seed):
    texts, y = corpus(160, seed)
    rng = np.random.default_rng(seed)
    y = y * (rng.uniform(size=len(y)) < 0.6)
    X = pd.DataFrame({"text": texts, "x": rng.normal(y), "coarse": rng.integers(0, 3, len(y))})
    pipelines = [make_pipeline(first, m, final) for m in middles for final in sized(last, sizes)]
    models = dict(enumerate(map(clone, pipelines)))
    fast = quietly(cvagg.compare, models, X, y, cv=cv, scoring="log_loss").results
    models = {name: Plain(model.steps) for name, model in models.items()}
    plain = quietly(cvagg.compare, models, X, y, cv=cv, scoring="log_loss").results
    for name, result in fast.items():
        pd.testing.assert_frame_equal(result.predictions, plain[name].predictions, check_exact=True)
        np.testing.assert_equal(Saved(result).in_sample, Saved(plain[name]).in_sample)
