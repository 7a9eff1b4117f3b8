"""Coded columns give the model scikit-learn's matrices, warnings and errors."""

import pickle
import warnings

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import model_selection as ms
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline, make_pipeline, make_union

import cvagg

from .watching import Saved, before_each_call

N = 48
KINDS = [
    "str",
    "object",
    "category",
    "None",
    "string",
    "both",
    "int",
    "bool",
    "Int64",
    "coded",
    "float",
]


def categories(rng, kind, missing):
    """A column with common, tied and rare values."""
    codes = rng.zipf(rng.choice([1.5, 3]), N) % 9 if rng.random() < 0.7 else np.arange(N) % 2
    gaps = rng.random(N) < missing
    if kind in ("int", "bool"):
        return pd.Series(codes - 1).astype(kind)
    if kind in ("Int64", "coded", "float"):
        return pd.Series(codes, dtype="category" if kind == "coded" else kind).mask(gaps)
    values = np.array(["z", "b", "a\0b", "a\0c", "", "É", "10", "9", "B"], object)[codes]
    gap = {"None": [None], "both": [None, np.nan]}.get(kind, [np.nan])
    values[gaps] = np.resize(np.array(gap, object), gaps.sum())
    column = pd.Series(values, dtype=object)
    return column if kind in ("None", "both") else column.astype(kind)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    missing = st.sampled_from([0, 0.04, 0.2, 0.4, 0, 0.97])
    numbers = rng.normal(size=(N, 3)) * 1e3
    numbers[rng.random((N, 3)) < [draw(missing), 0, 0]] = np.nan
    X = pd.DataFrame(numbers, columns=["u", "v", "w"], copy=draw(st.booleans()))
    if kind := draw(st.sampled_from([None, "int64", "float32", "Float64"])):
        X["w"] = X["w"].astype(kind)
    kinds = st.sampled_from(KINDS[:3]) | st.sampled_from(KINDS)
    for name in "abc":
        X[name] = categories(rng, draw(kinds), draw(missing))
    return X.set_axis(draw(st.sampled_from([X.index, X.index[::-1] // 2])))


def options(kind, **choices):
    """An estimator, most of whose settings are the first choice."""
    each = {name: st.just(c[0]) | st.sampled_from(c) for name, c in choices.items()}
    return st.builds(kind, **each)


def imputers(*strategies):
    return options(
        SimpleImputer,
        strategy=strategies,
        add_indicator=[False, False, True],
        keep_empty_features=[False, True],
        missing_values=[np.nan, np.nan, np.nan, None, pd.NA, "z"],
    )


def chains(*steps):
    def chain(drawn):
        *kept, nested = (step for step in drawn if step is not None)
        inner = [make_pipeline(*kept[:-1])] if nested and kept[1:] else kept[:-1]
        return make_pipeline(*inner, kept[-1]) if inner else kept[-1]

    return st.tuples(*steps, st.sampled_from([False, False, True])).map(chain)


def reversed_columns(X):
    return X.iloc[:, ::-1] if hasattr(X, "iloc") else X


FOREIGN = st.just(pre.FunctionTransformer(reversed_columns))
RARE = {"min_frequency": [None, None, 3, 0.2], "max_categories": [None, None, None, 3]}
ONE_HOT = options(
    pre.OneHotEncoder,
    handle_unknown=["ignore", "warn", "infrequent_if_exist", "warn", "error"],
    drop=[None, "first", "if_binary"],
    sparse_output=[True, False],
    dtype=[np.float64, np.float32, np.int8],
    categories=["auto", "auto", [["z", "b", "x"]] * 2],
    **RARE,
)
ORDINAL = options(
    pre.OrdinalEncoder,
    handle_unknown=["use_encoded_value"],
    unknown_value=[-1, np.nan],
    encoded_missing_value=[np.nan, -2],
    **RARE,
)
ENCODING = chains(
    st.none() | imputers("most_frequent", "constant", "constant", "most_frequent", "median"),
    ONE_HOT | ORDINAL,
    st.none() | st.sampled_from([None, pre.StandardScaler(with_mean=False)]) | FOREIGN,
)
SCALERS = [pre.StandardScaler(), pre.MinMaxScaler(), pre.MaxAbsScaler(), pre.RobustScaler()]
SCALING = chains(
    st.none() | imputers("mean", "median", "most_frequent", "constant"),
    st.sampled_from([*SCALERS, pre.StandardScaler(copy=False), SimpleImputer()]) | FOREIGN,
)
NUMBERS = [["u", "v", "w"], ["w", "v"], slice(0, 3, 2), [0], [], lambda X: ["u", "v"]]
TEXTS = [["a", "b"], [5, 3], slice("a", "c"), make_column_selector("^[bc]"), np.arange(6) > 3]


@st.composite
def preprocessors(draw):
    numbers = draw(SCALING | st.sampled_from(["passthrough", "drop"]) | SCALING)
    texts = draw(st.sampled_from(TEXTS))
    branches = [("n", numbers, draw(st.sampled_from(NUMBERS))), ("t", draw(ENCODING), texts)]
    step = ColumnTransformer(
        branches,
        remainder=draw(
            st.sampled_from(
                ["drop", "drop", "passthrough", pre.OneHotEncoder(handle_unknown="ignore")]
            )
        ),
        sparse_threshold=draw(st.sampled_from([0.3, 0, 1])),
        transformer_weights=draw(st.sampled_from([None, {"t": 0.3}])),
    )
    step = clone(step)
    if draw(st.integers(0, 2)) == 2:
        dense = {name: False for name in step.get_params() if name.endswith("sparse_output")}
        step.set_params(**dense).set_output(transform="pandas")
    outer = ColumnTransformer([("all", step, slice(None))])
    return draw(st.sampled_from([step, step, make_pipeline(step), outer]))


def exactly(X):
    """All that tells a matrix from another."""
    if sparse.issparse(X):
        return type(X), X.shape, *map(exactly, (X.data, X.indices, X.indptr))
    if isinstance(X, pd.DataFrame):
        return [*X.columns], [*X.index], [*X.dtypes], exactly(X.to_numpy())
    cells = repr(X.tolist()) if X.dtype == object else X.tobytes()
    return X.shape, X.dtype, X.flags.c_contiguous, X.flags.f_contiguous, cells


class Witness(RegressorMixin, BaseEstimator):
    """Notes what it is given."""

    seen: list

    def fit(self, X, y):
        self.fitted_ = Witness.seen.append(exactly(X))
        return self

    def predict(self, X):
        Witness.seen.append(exactly(X))
        return np.zeros(X.shape[0])


def all_that_happens(library, step, X):
    Witness.seen, model = [], make_pipeline(step, Witness())
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            library.cross_val_score(model, X, np.arange(N), cv=3, scoring="r2", error_score="raise")
        except Exception as error:
            # The fold that fails is tried again without the shortcut.
            return (
                {*map(repr, Witness.seen)},
                {str(w.message) for w in caught},
                type(error),
                str(error),
            )
    return Witness.seen, [(w.category, str(w.message)) for w in caught]


@given(tables(), preprocessors())
def test_the_model_gets_the_same_matrices_warnings_and_errors(X, step):
    ours, theirs = (all_that_happens(library, step, X) for library in (cvagg, ms))
    assert ours[1:] == theirs[1:]
    assert ours[0] == theirs[0]


def customers(n=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(40, 9, n), "visits": rng.poisson(3, n)})
    X["city"] = rng.choice(["Oslo", "Lima", "Pune"], n, p=[0.6, 0.2, 0.2])
    X["plan"] = rng.choice(["free", "paid"], n)
    X.loc[::9, ["age", "city"]] = np.nan
    return X, ((X["plan"] == "paid") ^ (rng.random(n) < 0.3)).to_numpy(int)


def usual(*others, encoder=None, **options):
    numbers = make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler())
    encoder = encoder or pre.OneHotEncoder(handle_unknown="ignore")
    texts = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    branches = (numbers, ["age", "visits"]), (texts, ["city", "plan"]), *others
    return make_pipeline(make_column_transformer(*branches, **options), LogisticRegression())


X, y = customers()
GRID = {"logisticregression__C": [0.1, 1]}


@pytest.fixture
def encoded(monkeypatch):
    """The number of rows that any one-hot encoder fitted on or transformed, call by call."""
    sizes = []
    for method in ("fit", "transform"):
        before_each_call(
            monkeypatch, pre.OneHotEncoder, method, lambda _, X, *y: sizes.append(len(X))
        )
    return sizes


def assert_plain(model, X=X, **options):
    ours = cvagg.cross_val_score(model, X, y, cv=3, scoring="neg_log_loss", **options)
    theirs = ms.cross_val_score(model, X, y, cv=3, scoring="neg_log_loss", **options)
    np.testing.assert_allclose(ours, theirs, rtol=1e-13)


@pytest.mark.parametrize("kind", ["str", "object", "category"])
@pytest.mark.parametrize(
    "run",
    [
        lambda X: cvagg.cross_val_score(usual(), X, y, cv=3),
        lambda X: cvagg.evaluate(usual((pre.PowerTransformer(), ["visits"])), X, y, cv=3),
        lambda X: cvagg.compare({"a": usual(), "b": usual(sparse_threshold=1)}, X, y, cv=3),
        lambda X: cvagg.PooledGridSearchCV(usual(), GRID, cv=3, refit=False).fit(X, y),
    ],
)
def test_the_encoder_sees_a_few_rows_once(run, kind, encoded):
    run(X.astype({"city": kind, "plan": kind}) if kind != "str" else X)
    assert encoded == [5, 5]  # three cities, a missing one, and the commonest again


def test_a_remainder_is_encoded_once_beside_counted_texts(encoded):
    encoder = pre.OneHotEncoder(sparse_output=False)
    step = make_column_transformer((CountVectorizer(), "plan"), remainder=encoder)
    assert_plain(make_pipeline(step, LogisticRegression()), X[["plan", "city"]])
    assert encoded[:3] == [5, 5, 133]  # the last is scikit-learn's first fold


def test_a_tie_for_the_commonest_category_is_the_imputers_to_break():
    table = pd.DataFrame({"a": ["z", "b", np.nan, "c"] * 12})
    step = make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OrdinalEncoder())
    step = make_column_transformer((step, ["a"]))
    assert all_that_happens(cvagg, step, table) == all_that_happens(ms, step, table)


@pytest.mark.parametrize(
    "values",
    [[None, "a", np.nan], [None, None, "a", "b"], [np.nan, "a", "a", "b"], [1, "1"], [1, 2.5]],
)
@pytest.mark.parametrize("imputer", [[], [SimpleImputer(strategy="most_frequent")]])
def test_objects_are_told_apart_as_by_the_encoder(values, imputer):
    table = pd.DataFrame({"a": np.resize(np.array(values, object), N)}, dtype=object)
    step = make_column_transformer((make_pipeline(*imputer, pre.OneHotEncoder()), ["a"]))
    assert all_that_happens(cvagg, step, table) == all_that_happens(ms, step, table)


@pytest.mark.parametrize(
    ("step", "values"),
    [
        (SimpleImputer(), [1.0] + [np.nan] * (N - 1)),
        (make_pipeline(SimpleImputer(), pre.OneHotEncoder()), [1.0] + [np.nan] * (N - 1)),
        (pre.OneHotEncoder(handle_unknown="warn"), ["x"] + ["y"] * (N - 1)),
        (pre.OneHotEncoder(handle_unknown="warn", categories=[["y"], [0]]), ["x", "y"] * (N // 2)),
    ],
)
def test_empty_columns_and_unknown_categories_are_warned_of_alike(step, values):
    table = pd.DataFrame({"a": values, "b": np.arange(N) % 2})
    step = make_column_transformer((step, ["a", "b"]))
    ours = all_that_happens(cvagg, step, table)
    assert ours[1]
    assert ours == all_that_happens(ms, step, table)


def test_an_unknown_category_fails_after_one_fit_of_the_model(monkeypatch):
    fits = []
    before_each_call(monkeypatch, LogisticRegression, "fit", lambda *_: fits.append(1))
    table = X.assign(plan=["trial", *X["plan"][1:]])
    with pytest.raises(ValueError, match=r"unknown categories \['trial'\] in column 1"):
        cvagg.cross_val_score(usual(encoder=pre.OneHotEncoder()), table, y, error_score="raise")
    assert len(fits) == 1


def test_a_branch_with_missing_indicators_costs_the_others_nothing(encoded):
    imputer = SimpleImputer(strategy="constant", add_indicator=True)
    assert_plain(usual((make_pipeline(imputer, pre.OrdinalEncoder()), ["city", "plan"])))
    assert encoded == [5, 5] + [133, 133, 67] * 2 + [134, 134, 66]  # ours, then scikit-learn's


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([None] * 16 + ["a", "b", None, "a"] * 8, dtype=object),
        pd.Series([1, 2] * 8 + [1, 2, None, 1] * 8, dtype="category"),
    ],
)
def test_a_column_whose_reading_depends_on_the_rows_at_hand(column):
    steps = SimpleImputer(strategy="constant"), pre.OneHotEncoder(sparse_output=False)
    step = make_column_transformer((make_pipeline(*steps), [0])).set_output(transform="pandas")
    table = column.to_frame("a")
    assert all_that_happens(cvagg, step, table) == all_that_happens(ms, step, table)


@pytest.mark.parametrize("rare", [{"min_frequency": 5}, {"max_categories": 2}])
def test_infrequent_categories_are_judged_by_all_training_rows(rare):
    assert_plain(usual(encoder=pre.OneHotEncoder(**rare)), X.replace({"city": {"Lima": "Rome"}}))


def test_kept_models_are_the_plain_ones():
    ours, theirs = (
        library.cross_validate(usual(), X, y, cv=2, return_estimator=True)["estimator"]
        for library in (cvagg, ms)
    )
    assert b"cvagg" not in pickle.dumps(ours)
    assert joblib.hash(ours) == joblib.hash(theirs)


def test_probes_workers_and_the_cache_give_the_plain_result(tmp_path):
    def run(**options):
        result = cvagg.evaluate(usual(), X, y, cv=3, **options)
        return joblib.hash(Saved(result).in_sample), result.predictions.to_csv()

    plain = run(keep_models=True)
    assert run(memory=tmp_path) == run(memory=tmp_path) == run(n_jobs=2) == plain


def test_branches_in_other_threads_read_their_own_rows():
    with joblib.parallel_config(backend="threading"):
        assert_plain(usual(n_jobs=2))
        assert_plain(usual(), n_jobs=2)


def test_routed_weights_reach_the_scaler():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = pre.StandardScaler().set_fit_request(sample_weight=True)
        final = LogisticRegression().set_fit_request(sample_weight=True)
        model = make_pipeline(make_column_transformer((scaler, ["visits"])), final)
        options = {"cv": 2, "params": {"sample_weight": 1.0 + X["visits"].to_numpy() ** 2}}
        scoring = get_scorer("neg_log_loss").set_score_request(sample_weight=False)
        ours, theirs = (
            m.cross_val_score(model, X, y, scoring=scoring, **options) for m in (cvagg, ms)
        )
    np.testing.assert_allclose(ours, theirs, rtol=1e-13)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_global_choice_of_output_is_kept(output):
    if output == "polars" and sklearn.__version__.startswith(("1.6.", "1.7.", "1.8.")):
        pytest.skip("its ColumnTransformer does not know the frames of polars 2")
    with sklearn.config_context(transform_output=output):
        assert_plain(usual(encoder=pre.OneHotEncoder(sparse_output=False)))


def test_a_strategy_of_your_own_is_given_every_column():
    columns = []
    imputer = SimpleImputer(strategy=lambda values: columns.append(len(values)) or 0)
    model = make_pipeline(make_column_transformer((imputer, ["visits"])), LogisticRegression())
    cvagg.cross_val_score(model, X, y, cv=2)
    assert columns == [100, 100]


def test_a_frame_that_a_union_altered_in_place_is_read_as_it_is():
    def overwrite(frame):
        frame["plan"] = "free"
        return frame[["visits"]]

    assert_plain(
        make_pipeline(make_union(pre.FunctionTransformer(overwrite), usual()[0]), usual()[1])
    )


def test_a_subclass_runs_as_usual(encoded):
    class Mine(pre.OneHotEncoder):
        pass

    cvagg.cross_val_score(usual(encoder=Mine()), X, y, cv=2)
    assert set(encoded) == {100}


@pytest.mark.parametrize("name", ["a__b", "memory"])
def test_a_step_name_that_a_pipeline_refuses_is_refused(name):
    step = make_column_transformer((Pipeline([(name, pre.OneHotEncoder())]), ["plan"]))
    with pytest.raises(ValueError, match="Estimator names"):
        cvagg.cross_val_score(make_pipeline(step, LogisticRegression()), X, y, error_score="raise")
