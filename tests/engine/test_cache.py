import importlib
import os
import re
import subprocess
import sys
import threading
import time
from datetime import date
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import cvagg

from ..support import Centre, classes, quietly
from .watching import before_each_call

X, y = classes()
CHANGED = X.copy()
CHANGED[77, 2] += 1e-9


def with_attrs(unit):
    table = pd.DataFrame([1])
    table.attrs["unit"] = unit
    return table


@pytest.fixture
def fits(monkeypatch):
    """Count fits from outside the estimator, whose own code and globals are part of its key."""
    seen = []
    for kind in (GaussianNB, RandomForestClassifier):
        before_each_call(monkeypatch, kind, "fit", lambda *args, **params: seen.append(1))
    return seen


def ignore(X, held):
    return X


def holding(value):
    return FunctionTransformer(ignore, kw_args={"held": value})


def refits_behind(step, fits, folder):
    fits.clear()
    cvagg.evaluate(make_pipeline(step, GaussianNB()), X, y, cv=2, memory=folder)
    return len(fits)


@pytest.mark.parametrize(
    ("changes", "refits"),
    [
        ({}, 0),
        ({"X": np.asfortranarray(X), "scoring": "roc_auc", "sample_weight": y + 1}, 0),
        ({"cv": [*list(ms.KFold(3).split(X))[:2], (np.arange(50), np.arange(80, 120))]}, 1),
        ({"X": CHANGED}, 3),
        ({"X": pd.DataFrame(X)}, 3),
        ({"y": 1 - y}, 3),
        ({"estimator": GaussianNB(var_smoothing=0.1)}, 3),
        ({"params": {"sample_weight": y + 1}}, 3),
    ],
)
def test_only_what_changed_is_fitted_again(tmp_path, fits, changes, refits):
    given = {"estimator": GaussianNB(), "X": X, "y": y, "cv": ms.KFold(3)}
    cvagg.evaluate(**given, memory=tmp_path)
    fits.clear()
    result = cvagg.evaluate(**given | changes, memory=joblib.Memory(str(tmp_path), verbose=0))
    assert len(fits) == refits
    pd.testing.assert_frame_equal(result.predictions, cvagg.evaluate(**given | changes).predictions)


def test_another_library_version_is_a_miss(tmp_path, fits, monkeypatch):
    cvagg.evaluate(GaussianNB(), X, y, cv=2, memory=tmp_path)
    (about := tmp_path / "site" / "scipy-99.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: scipy\nVersion: 99\n")
    monkeypatch.syspath_prepend(about.parent)
    cvagg.evaluate(GaussianNB(), X, y, cv=2, memory=tmp_path)
    assert len(fits) == 4


SOURCE = """
from sklearn.naive_bayes import GaussianNB
import functools
SCALE = 1
@functools.lru_cache
def remembered():
    return 6
@functools.singledispatch
def dispatched(value):
    return 8
@dispatched.register
def _(value: float):
    return 9
def helper(X):
    return X * SCALE + 2 + remembered() + dispatched(0.0)
class Base(GaussianNB):
    shift = 3
    @property
    def power(self):
        return 5
class Model(Base):
    def fit(self, X, y):
        return super().fit(helper(X) + self.shift + self.power + 4, y)
"""


@pytest.mark.parametrize(("old", "refits"), [("nothing", 0), *((digit, 2) for digit in "12345689")])
@pytest.mark.parametrize("in_notebook", [False, True])
def test_an_edit_to_the_user_s_code_is_a_miss(
    tmp_path, monkeypatch, fits, old, refits, in_notebook
):
    monkeypatch.syspath_prepend(tmp_path)
    for source in (SOURCE, SOURCE.replace(old, "77")):
        if in_notebook:
            exec(source, names := {"__name__": "__main__"})
        else:
            (tmp_path / "own_model.py").write_text(source)
            monkeypatch.delitem(sys.modules, "own_model", raising=False)
            importlib.invalidate_caches()
            names = vars(importlib.import_module("own_model"))
        fits.clear()
        cvagg.evaluate(names["Model"](), X, y, cv=2, memory=tmp_path / "cache")
    assert len(fits) == refits


def test_what_cannot_be_fingerprinted_is_not_cached(tmp_path, fits):
    lock = threading.Lock()
    model = make_pipeline(FunctionTransformer(lambda X: X + lock.locked()), GaussianNB())
    for _ in range(2):
        with pytest.warns(UserWarning, match="not cached"):
            cvagg.evaluate(model, X, y, cv=2, memory=tmp_path)
    assert len(fits) == 4


class FailsLate(GaussianNB):
    """Fails on the fold that tests the first row, once its fit has been counted."""

    def fit(self, X, y):
        super().fit(X, y)
        if X[:, 3].min() > 0:
            raise ArithmeticError("no first row")
        return self


def test_a_failed_fold_is_fitted_again(tmp_path, fits):
    for _ in range(2):
        quietly(cvagg.evaluate, FailsLate(), X, y, cv=ms.KFold(3), error_score=0, memory=tmp_path)
    assert len(fits) == 4


def test_scikit_learn_s_configuration_is_in_the_key(tmp_path, fits):
    for output in ("default", "pandas"):
        with config_context(transform_output=output):
            cvagg.evaluate(GaussianNB(), X, y, cv=2, memory=tmp_path)
    assert len(fits) == 4


def test_folds_that_were_read_for_another_task_are_not_used(tmp_path):
    for task in ("binary", "regression"):
        run = partial(cvagg.evaluate, GaussianNB(), X, y, cv=ms.KFold(2), task=task)
        pd.testing.assert_frame_equal(run(memory=tmp_path).predictions, run().predictions)


def test_a_scorer_s_scores_are_stored_for_each_positive_class(tmp_path):
    for label in (0, 1):
        search = cvagg.PooledGridSearchCV(GaussianNB(), {}, scoring="f2", pos_label=label)
        expected = search.fit(X, y).cv_results_["mean_test_score"]
        assert (
            search.set_params(memory=tmp_path).fit(X, y).cv_results_["mean_test_score"] == expected
        )


def test_compiled_code_of_no_package_is_not_cached(tmp_path, fits):
    compiled = np.frompyfunc(lambda x: x, 1, 1)
    step = FunctionTransformer(lambda X: X * compiled(1))
    for _ in range(2):
        with pytest.warns(UserWarning, match="not cached.*compiled code"):
            assert refits_behind(step, fits, tmp_path) == 2


def test_a_damaged_entry_is_fitted_again(tmp_path, fits):
    first = cvagg.evaluate(GaussianNB(), X, y, cv=2, memory=tmp_path)
    next(tmp_path.rglob("output.pkl")).write_bytes(b"half a file")
    again = cvagg.evaluate(GaussianNB(), X, y, cv=2, memory=tmp_path)
    assert len(fits) == 3
    pd.testing.assert_frame_equal(again.predictions, first.predictions)


SCRIPT = """
import pathlib, time
import cvagg
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

class Slow(GaussianNB):
    def fit(self, X, y):
        with open("fits", "a") as log:
            log.write("x")
        if pathlib.Path("fits").stat().st_size == 3:
            time.sleep(60)
        return super().fit(X, y)

print(cvagg.evaluate(Slow(), *load_iris(return_X_y=True), memory="cache").pooled("accuracy"))
"""


def test_a_killed_run_resumes(tmp_path):
    command, log = [sys.executable, "-c", SCRIPT], tmp_path / "fits"
    log.write_text("")
    with subprocess.Popen(command, cwd=tmp_path) as run:
        while run.poll() is None and log.read_text() != "xxx":
            time.sleep(0.02)
        run.kill()
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert log.read_text() == "xxx" + "xxx"  # two folds were safe; the third and two more remained
    assert float(output.stdout) == pytest.approx(143 / 150)


def test_an_edit_to_a_module_that_fit_imports_is_a_miss(tmp_path, monkeypatch, fits):
    class Late(GaussianNB):
        def fit(self, X, y):
            from late_helper import SHIFT

            return super().fit(X + SHIFT, y)

    monkeypatch.syspath_prepend(tmp_path)
    for shift in (1, 1, 22):
        (tmp_path / "late_helper.py").write_text(f"SHIFT = {shift}")
        monkeypatch.delitem(sys.modules, "late_helper", raising=False)
        cvagg.evaluate(Late(), X, y, cv=2, memory=tmp_path / "cache")
    assert len(fits) == 4


@pytest.mark.parametrize(
    "make",
    [
        lambda k: pd.Series(
            pd.Categorical.from_codes([0], [*range(150), 900 + k, *range(150, 300)])
        ),
        lambda k: pd.Series([2**60 + k, None], dtype="Int64"),
        lambda k: pl.DataFrame({"a": [2**60 + k, None]}),
        lambda k: np.ma.array([1.0, 2.0], mask=[k, 0]),
        lambda k: pd.DataFrame({"a": [1]}, pd.date_range("2024", periods=1, tz="UTC").shift(k)),
        lambda k: pd.DataFrame(
            {"a": ["x", None, "y" * k]}, pd.MultiIndex.from_product([[1], [1, 2, 3]])
        ),
        lambda k: sparse.eye_array(3, k=k),
        lambda k: ["a", "b" * k],
        lambda k: ["a"] * 200 + [k],
        lambda k: pd.DataFrame({"a": ["x", [None, np.nan][k]]}, dtype=object),
        lambda k: with_attrs(k),
        lambda k: pd.Series([1], name=k),
        lambda k: pd.DataFrame([1], pd.MultiIndex.from_tuples([(1, 2)], names=["a", k])),
        lambda k: pd.DataFrame([1], pd.Index([1], name=k)),
    ],
)
def test_the_key_tells_data_apart(tmp_path, fits, make):
    assert [refits_behind(holding(make(k)), fits, tmp_path) for k in (0, 0, 1)] == [2, 0, 2]


EDITS = {
    "wrapped partial": "f = functools.update_wrapper(functools.partial(scale, k=K), scale)",
    "wrapping object": """
class Scale:
    def __init__(self, k):
        self.k, self.__wrapped__ = k, scale
    def __call__(self, X):
        return scale(X, self.k)
f = Scale(K)""",
    "bound method": "f = PCA(K).fit(np.eye(4)).transform",
    "installed closure": "f = pandas_decorator(K)",
    "attribute": "f = lambda X: X * f.k\nf.k = K",
    "pandas variable": "CAP = K\nf = lambda X: pd.DataFrame({'b': X[:, 0]}).eval('c = b < @CAP')",
    "far pandas variable": """
CAP, RULE = K, 'c = b < @CAP'
f = lambda X: pd.DataFrame({'b': X[:, 0]}).eval(RULE)""",
    "bare variable": "CAP = K\nf = lambda X: X * pd.eval('CAP + 1')",
    "environment": "os.environ['CVAGG_K'] = 'K'\nf = lambda X: X * int(os.environ['CVAGG_K'])",
    "environment by a variable": """
os.environ['CVAGG_K'], NAME = 'K', 'CVAGG_K'
f = lambda X: X * int(os.getenv(NAME))""",
    "environment by a prefix": """
os.environ.update(CVAGG_K='K')
f = lambda X, name='k': X * int(os.environ[f'CVAGG_{name.upper()}'])""",
    "environment by a name that is put together": """
os.environ.update(CVAGG_K='K')
f = lambda X, prefix='cvagg': X * int(os.getenv(f'{prefix.upper()}_k'.upper()))""",
    "environment by an alias": """
from os import getenv as setting
os.environ.update(CVAGG_K='K')
f = lambda X: X * int(setting('cvagg_k'.upper()))""",
    "accessor": """
CAP = K
@pd.api.extensions.register_dataframe_accessor('capped')
class Capped:
    def __init__(self, table):
        self.values = table.clip(upper=CAP)
f = lambda X: pd.DataFrame(X).capped.values""",
    "added method": """
pd.DataFrame.capped = lambda table: table.clip(upper=K)
f = lambda X: pd.DataFrame(X).capped()""",
    "argument": "import sys\nsys.argv = ['K']\nf = lambda X: X * int(sys.argv[0])",
    "loader": """
class Scale:
    def __call__(self, X):
        return X * self.load_factor()
    def load_factor(self):
        return K
    @classmethod
    def load(cls, path):
        return pd.read_pickle(path)
f = Scale()""",
    "left out of the pickle": """
class Scale:
    def __call__(self, X):
        return X
    def __getstate__(self):
        return {}
scaler = Scale()
scaler.k = K
f = lambda X: scaler(X)""",
    "slots": """
@dataclasses.dataclass(slots=True)
class Settings:
    k: int
settings = Settings(K)
f = lambda X: np.log1p(abs(X)) * settings.k""",
    "set": "KEPT = {'a', 'b' * K}\nf = lambda X: X * len(KEPT)",
}
PREAMBLE = """
import dataclasses, functools, os
import numpy as np, pandas as pd
from sklearn.decomposition import PCA
def scale(X, k):
    return X * k
"""


@pytest.mark.filterwarnings("ignore:registration of accessor")
@pytest.mark.parametrize("edit", EDITS)
def test_whatever_decides_a_step_is_in_its_key(tmp_path, monkeypatch, fits, edit):
    monkeypatch.setenv("CVAGG_K", "")
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(pd.DataFrame, "capped", None, raising=False)
    monkeypatch.setattr(pd.DataFrame, "_accessors", set())
    installed = {"__name__": "pandas"}
    exec("def pandas_decorator(k): return lambda X: X * k", installed)
    for k, refits in [("1", 2), ("1", 0), ("2", 2)]:
        names = {**installed, "__name__": "__main__"}
        exec(PREAMBLE + re.sub(r"\bK\b", k, EDITS[edit]), names)
        fits.clear()
        model = make_pipeline(FunctionTransformer(names["f"]), GaussianNB())
        cvagg.evaluate(model, X, y, cv=2, memory=tmp_path)
        assert len(fits) == refits


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda X: X * globals()["X"].shape[1], "globals"),
        (lambda X: X * eval("2"), r"\beval\b"),
        (lambda X, v="y": X * pd.DataFrame({"a": [1]}).eval(f"a + @{v}.size")[0], "put together"),
        (lambda X: X * sys.modules[__name__].y.size, "sys.modules"),
        (lambda X: X * len(Path(__file__).read_text()), "read_text"),
        (lambda X: X if len(X) else pd.read_csv("rates.csv"), "read_csv"),
        (lambda X: X if len(X) else np.load("rates.npy"), "np.load"),
        (lambda X: X if len(X) else open("rates").read(), "open"),  # noqa: SIM115
    ],
)
def test_code_that_can_reach_any_value_is_not_cached_and_says_so_once(tmp_path, function, reason):
    model = make_pipeline(FunctionTransformer(function), GaussianNB())
    with pytest.warns(UserWarning, match=f"Pipeline.*1 more.*not cached.*{reason}") as caught:
        cvagg.compare({"a": model, "b": model}, X, y, cv=2, memory=tmp_path)
    assert len(caught) == 1
    assert not list(tmp_path.rglob("output.pkl"))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X * int(os.getenv("CVAGG_K", "1")) * int(os.environ.get("CVAGG_K") or 1),
        lambda X: np.abs(pd.DataFrame(X, columns=["open", "load", "a", "b"]).open).to_frame(),
    ],
)
def test_what_the_code_does_not_read_leaves_its_folds_stored(tmp_path, monkeypatch, fits, function):
    assert refits_behind(FunctionTransformer(function), fits, tmp_path) == 2
    monkeypatch.setenv("CVAGG_JOB", "another")
    assert refits_behind(FunctionTransformer(function), fits, tmp_path) == 0


def test_code_that_asks_for_the_date_is_fitted_again_the_next_day(tmp_path, monkeypatch, fits):
    step = FunctionTransformer(lambda X: X + pd.Timestamp.now().year)
    for day, refits in [(1, 2), (1, 0), (2, 2)]:
        clock = SimpleNamespace(today=partial(date, 2024, 1, day))
        monkeypatch.setattr("cvagg.core.fingerprint.date", clock)
        assert refits_behind(step, fits, tmp_path) == refits


@pytest.mark.parametrize(
    "changed", ["own_lib-1.dist-info/RECORD", "base-1.dist-info/METADATA", "unversioned.py"]
)
def test_a_new_release_of_a_package_without_a_version_is_a_miss(
    tmp_path, monkeypatch, fits, changed
):
    files = {
        "unversioned.py": "def f(X): return X * 1",
        "own_lib-1.dist-info/METADATA": "Name: own_lib\nVersion: 1\nRequires-Dist: base>=1\n",
        "own_lib-1.dist-info/RECORD": "unversioned.py,sha256=1,18\n",
        "base-1.dist-info/METADATA": "Name: base\nVersion: 1\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "unversioned", raising=False)
    step = FunctionTransformer(importlib.import_module("unversioned").f)
    assert [refits_behind(step, fits, tmp_path / "cache") for _ in range(2)] == [2, 0]
    (tmp_path / changed).write_text(files[changed].replace("1", "2"))
    assert refits_behind(step, fits, tmp_path / "cache") == 2


def test_a_model_with_requests_is_cached_even_once_fitted(tmp_path, fits):
    with config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=True)
        for refits in (2, 0):
            fits.clear()
            cvagg.evaluate(model, X, y, cv=2, params={"sample_weight": y + 1}, memory=tmp_path)
            assert len(fits) == refits
            model.fit(X, y)


@pytest.fixture
def generator():
    """Give the test NumPy's global generator as a new process has it."""
    before = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    yield np.random
    np.random.set_bit_generator(before)


def forest_scores(**options):
    result = cvagg.evaluate(RandomForestClassifier(2), X, y, cv=options.pop("cv", 2), **options)
    return result.predictions["y_score"].tolist()


def test_an_unseeded_model_follows_the_global_seed(tmp_path, fits, generator):
    for seed, refits in [(0, 2), (1, 2), (0, 0)]:
        generator.seed(seed)
        plain = forest_scores(), generator.rand()
        generator.seed(seed)
        fits.clear()
        assert (forest_scores(memory=tmp_path), generator.rand()) == plain
        assert len(fits) == refits
    # Later in the same stream, as when a notebook's cell is run again. It is not wound back.
    assert forest_scores(memory=tmp_path) == plain[0]
    assert generator.rand() != plain[1]


def test_a_seeded_run_resumes_with_the_numbers_it_would_have_had(tmp_path, monkeypatch, generator):
    generator.seed(0)
    whole = forest_scores(cv=3)
    seen = []

    def interrupted(*args):
        seen.append(1)
        if len(seen) == 3:
            raise KeyboardInterrupt

    before_each_call(monkeypatch, RandomForestClassifier, "fit", interrupted)
    generator.seed(0)
    with pytest.raises(KeyboardInterrupt):
        forest_scores(cv=3, memory=tmp_path)
    generator.seed(0)
    assert (forest_scores(cv=3, memory=tmp_path), len(seen)) == (whole, 4)


class Jittered(GaussianNB):
    def fit(self, X, y):
        return super().fit(X + np.random.normal(), y)  # noqa: NPY002


def test_stored_folds_leave_the_next_normal_number_as_it_was(tmp_path, generator):
    following = []
    for _ in range(2):
        generator.seed(0)
        cvagg.evaluate(Jittered(), X, y, cv=3, memory=tmp_path)
        following.append(generator.normal())
    assert following[0] == following[1]


def test_what_workers_drew_does_not_pass_for_a_seed_s_draws(tmp_path, generator):
    generator.seed(0)
    plain = forest_scores()
    generator.seed(0)
    forest_scores(memory=tmp_path, n_jobs=2)
    generator.seed(0)
    assert forest_scores(memory=tmp_path) == plain


def test_without_a_seed_any_earlier_draw_will_do(tmp_path, fits, generator):
    first = forest_scores(memory=tmp_path)
    generator.set_bit_generator(np.random.MT19937())
    assert forest_scores(memory=tmp_path) == first
    generator.seed(0)
    forest_scores(memory=tmp_path)
    assert len(fits) == 4


def test_a_model_that_draws_nothing_ignores_the_seed(tmp_path, fits, generator):
    for seed in (0, 1):
        generator.seed(seed)
        cvagg.evaluate(GaussianNB(), X, y, cv=2, memory=tmp_path)
    assert len(fits) == 2


def test_the_fingerprint_ignores_how_a_table_lies_in_memory():
    table = pd.DataFrame(X, columns=[*"abcd"]).assign(text="a")
    pieces = pd.concat([table.iloc[:50], table.iloc[50:]]).set_axis(list(range(120)))
    whole, joined, other = (
        cvagg.evaluate(DummyClassifier(), rows, y, cv=2).provenance["data"]
        for rows in (table, pd.DataFrame(dict(pieces.items())), table.assign(text="b"))
    )
    assert whole == joined != other


class Forgetful(StandardScaler):
    def __getstate__(self):
        return {}


@pytest.mark.parametrize(
    "make",
    [
        lambda k: Forgetful(with_mean=bool(k)),
        lambda k: holding(with_attrs(k)),
        lambda k: StandardScaler().set_fit_request(sample_weight=bool(k)),
    ],
)
@pytest.mark.parametrize(("other", "fits_a_fold"), [(0, 1), (1, 2)])
def test_only_the_same_steps_are_shared(calls, make, other, fits_a_fold):
    with config_context(enable_metadata_routing=True):
        models = [make_pipeline(make(k), Centre(), GaussianNB()) for k in (0, other)]
        cvagg.compare(dict(enumerate(models)), X, y, cv=2)
    assert calls["centre"] == 2 * fits_a_fold


def test_a_search_is_cached_by_its_scoring(tmp_path, fits):
    for scoring, refits in [("f2", 2), ("f2", 0), ("mcc", 2), ("recall", 2), ("recall", 0)]:
        search = cvagg.PooledGridSearchCV(GaussianNB(), {}, cv=2, scoring=scoring, refit=False)
        expected = search.fit(X, y).best_score_
        fits.clear()
        assert search.set_params(memory=tmp_path).fit(X, y).best_score_ == expected
        assert len(fits) == refits
