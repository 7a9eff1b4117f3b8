"""Cross-validation on data from a known population, so that each run has a true score."""

import zlib
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtri
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from .simulation_populations import real_data

FRESH = 30  # new rows that score a fold's model, for each row that the fold tested
POPULATION = 300_000


def lda(X, y, new, rng, spherical=False):
    """Return each class's discriminant."""
    counts = np.bincount(y)
    means = np.eye(len(counts))[y].T @ X / np.maximum(counts, 1)[:, None]
    within = X - means[y]
    spread = np.eye(X.shape[1]) if spherical else within.T @ within / len(X)
    slopes = np.linalg.solve(spread + 1e-6 * np.eye(X.shape[1]), means.T)
    return new @ slopes - (means.T * slopes).sum(axis=0) / 2 + np.log(counts + 1e-300)


# A learner gives a probability for each class, or a number, for each new row.
def lda_chances(X, y, new, rng, spherical=False):
    logits = np.ascontiguousarray(lda(X, y, new, rng, spherical).T)
    odds = np.exp(logits - logits.max(axis=0))
    return (odds / odds.sum(axis=0)).T


def least_squares(X, y, new, rng):
    slopes = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0]
    return y.mean() + (new - X.mean(axis=0)) @ slopes


def less_one(learner, X, y, new, rng):
    return learner(X[:, 1:], y, new[:, 1:], rng)


def nearest(X, y, new, rng, k=1):
    X = np.column_stack([X, -(X**2).sum(axis=1) / 2]).astype(np.float32).T
    new = np.column_stack([new, np.ones(len(new))]).astype(np.float32)
    answers = y if y.dtype.kind == "f" else np.eye(y.max() + 1)[y]
    closeness = (new[i : i + 200] @ X for i in range(0, len(new), 200))
    if k == 1:
        return answers[np.concatenate([part.argmax(axis=1) for part in closeness])]
    near = np.concatenate([part >= np.sort(part)[:, [-k]] for part in closeness])
    return near @ answers / near.sum(axis=1, keepdims=True)


def tree(X, y, new, rng, weight=None, **options):
    kind = DecisionTreeRegressor if y.dtype.kind == "f" else DecisionTreeClassifier
    model = kind(random_state=np.random.RandomState(rng.bit_generator), **options)
    with config_context(skip_parameter_validation=True, assume_finite=True):
        model.fit(X, y, weight, check_input=False)
    return getattr(model, "predict_proba", model.predict)(new, check_input=False)


def forest(X, y, new, rng):
    draws = rng.multinomial(len(y), np.full(len(y), 1 / len(y)), 15).astype(float)
    return np.mean([tree(X, y, new, rng, draw, max_features="sqrt") for draw in draws], axis=0)


def boosted(X, y, new, rng, n_trees=20, **options):
    import lightgbm

    is_binary = y.dtype.kind != "f"
    options |= {"objective": "binary" if is_binary else "l2", "seed": int(rng.integers(2**31))}
    options |= {"num_leaves": 8, "learning_rate": 0.2, "max_bin": 63, "verbose": -1, "n_jobs": 1}
    said = lightgbm.train(options, lightgbm.Dataset(X, y), n_trees).predict(new, num_threads=1)
    return np.column_stack([1 - said, said]) if is_binary else said


def network(X, y, new, rng):
    """Fit a linear model to a hidden layer whose weights are left as they were drawn."""
    weights = rng.normal(size=(X.shape[1], 6)) / np.sqrt(X.shape[1])
    last = least_squares if y.dtype.kind == "f" else lda_chances
    return last(np.tanh(X @ weights), y, np.tanh(new @ weights), rng)


def on_noise(learner, X, y, new, rng):
    return learner(X[:, -2:].copy(), y, new[:, -2:].copy(), rng)


LEARNERS = {
    "LDA": lda_chances,
    "LDA less one": partial(less_one, lda_chances),
    "centroid": partial(lda_chances, spherical=True),
    "least squares": least_squares,
    "least squares less one": partial(less_one, least_squares),
    "1-NN": nearest,
    "15-NN": partial(nearest, k=15),
    "tree": tree,
    "forest": forest,
    "LightGBM": boosted,
    "network": network,
    "random tree": partial(tree, splitter="random", max_depth=4),
    "small LightGBM": partial(boosted, n_trees=10, feature_fraction=0.5),
    "LDA on noise": partial(on_noise, lda_chances),
    "15-NN on noise": partial(on_noise, partial(nearest, k=15)),
    "tree on noise": partial(on_noise, tree),
}


@dataclass(frozen=True)
class Scenario:
    """A population, a sample size and a splitter.

    Each row has two views, which are equally informative. A learner fitted to each makes a pair
    of twins, between which any significant difference is a false alarm.
    """

    name: str
    n: int
    learners: tuple[str, ...]
    shares: tuple[float, ...] = (0.7, 0.3)  # of the classes; none for regression
    signal: float = 2.0  # the distance between class means
    features: int = 5
    alike: float = 0.5  # the correlation between the noise of the two views
    cv: str = "stratified"
    folds: int = 5
    groups: int = 0
    uneven: float = 0.0  # the spread of the log of group sizes
    shared: float = 0.4  # the part of all noise that a group, or a stretch of time, has in common
    heavy_tails: bool = False
    volatility: float = 0.0  # the spread of the log of each period's scale
    weights: float = 0.0  # the spread of the log of the weights
    real: str = ""
    one_view: bool = False  # the twins then differ only by the luck of their fits
    also: tuple[str, ...] = ()  # more metrics than the task's usual ones

    @property
    def metrics(self):
        usual = {0: ["rmse"], 2: ["f1", "roc_auc"]}.get(len(self.shares), ["f1_macro"])
        return [*usual, *self.also]


RARE, EVEN = (0.95, 0.05), (0.5, 0.5)
ZIPF = tuple(1 / np.arange(1, 21) / (1 / np.arange(1, 21)).sum())
FOUR, SIX = (0.6, 0.25, 0.1, 0.05), (0.44, 0.3, 0.2, 0.02, 0.02, 0.02)
PAIR, USUAL, LINEAR = ("LDA", "1-NN"), ("LDA", "1-NN", "tree"), ("LDA", "LDA less one")
REGRESSORS = ("least squares", "1-NN")
LOSS, MEDIAN, TOP = ("log_loss",), ("median_error",), ("top_precision", "average_precision")
regression = partial(Scenario, shares=(), cv="plain")
LUCKY, ON_SITES = ("network", "random tree"), ("LDA", "LDA on noise", "tree on noise")
unseeded, fixed = partial(Scenario, one_view=True), partial(Scenario, cv="fixed")


def leave_out(count):
    return {"cv": "groups", "folds": count, "groups": count, "also": ("average_precision",)}


SCENARIOS = [
    Scenario("200 rows, 5% positive", 200, USUAL, RARE, folds=10),
    Scenario("200 rows, 30%", 200, (*USUAL, "forest", "15-NN", "LDA less one"), also=LOSS),
    Scenario("1,000 rows, 5%", 1000, (*PAIR, "LDA less one"), RARE, also=LOSS + TOP),
    Scenario("1,000 rows, 30%", 1000, USUAL, also=LOSS),
    Scenario("1,000 rows, 10 folds", 1000, ("LDA",), folds=10, also=LOSS),
    Scenario("200 rows, nearly separable", 200, PAIR, signal=4.5, alike=0.9),
    Scenario("200 rows, 50 weak features", 200, ("LDA", "centroid"), EVEN, 0.7, 50, folds=10),
    Scenario("200 rows, one feature of noise", 200, ("LDA",), EVEN, 0, 1, also=LOSS),
    Scenario("500 rows, near chance", 500, ("LDA",), EVEN, 0.2, 3, folds=10, also=LOSS + TOP),
    Scenario("10 equal groups", 300, USUAL, cv="groups", groups=10),
    Scenario("40 uneven groups", 600, PAIR, cv="groups", groups=40, uneven=1.0, also=TOP),
    Scenario("Leave one group out", 200, PAIR, cv="groups", folds=40, groups=40, shared=0.9),
    Scenario("Leave one out", 60, PAIR, cv="plain", folds=60),
    Scenario("4 repeats", 200, PAIR, cv="repeats"),
    Scenario("10 shuffle splits", 200, PAIR, cv="shuffle", folds=10),
    Scenario("Heavy weights", 300, PAIR, weights=2.0, also=("accuracy",)),
    Scenario("3 time folds", 600, PAIR, cv="time", folds=3),
    Scenario("8 time folds", 900, PAIR, cv="time", folds=8),
    Scenario("4 classes, 200 rows", 200, PAIR, FOUR, 3, cv="plain", also=("weighted_kappa",)),
    Scenario("3 rare classes", 300, ("LDA",), SIX, 2, 6, cv="plain", also=("roc_auc_ovr",)),
    Scenario("20 classes, 600 rows", 600, PAIR, ZIPF, 4, 20, cv="plain"),
    regression("Regression, 100 rows", 100, (*REGRESSORS, "tree"), also=MEDIAN),
    regression("Regression, heavy tails", 300, REGRESSORS, heavy_tails=True, also=MEDIAN),
    regression("Regression, heavy weights", 300, REGRESSORS, weights=2.0, also=("mae",)),
    regression("Regression, 20 groups", 400, REGRESSORS, cv="groups", groups=20, uneven=0.7),
    regression("Regression, 5 time folds", 600, REGRESSORS, cv="time", also=MEDIAN),
    regression("5 time folds, volatile", 600, ("least squares",), cv="time", volatility=0.4),
    regression("Overlapping forecasts", 37, ("last value",), cv="overlap", folds=30, also=("mae",)),
    Scenario("Car crashes, 500 rows", 500, ("LDA", "tree", "forest"), real="crashes"),
    Scenario("Insurance, 1,000 rows", 1000, (*LINEAR, "LightGBM"), real="insurance", also=LOSS),
    Scenario("Insurance, 3,000 rows", 3000, LINEAR, real="insurance", also=LOSS),
    regression(
        "Wages, 1,000 rows",
        1000,
        ("least squares", "least squares less one"),
        real="wages",
        also=MEDIAN,
    ),
    unseeded("Unseeded twins", 1000, LUCKY, also=LOSS + TOP),
    unseeded("Unseeded twins, 3 folds", 1000, LUCKY, folds=3),
    unseeded("Unseeded twins, 40 groups", 1000, LUCKY, cv="groups", groups=40),
    unseeded("Unseeded twins, a seed for each of 5 repeats", 500, LUCKY[:1], cv="seeds"),
    unseeded("Unseeded twins, insurance", 1000, (*LUCKY, "small LightGBM"), real="insurance"),
    regression(
        "Unseeded twins, diamonds",
        1000,
        (*LUCKY, "small LightGBM"),
        real="diamonds",
        one_view=True,
        also=("mae", *MEDIAN),
    ),
    fixed("Fixed model, 1,000 rows", 2000, PAIR, also=("log_loss", "average_precision")),
    fixed("Fixed model, 500 rows, 5%", 1000, PAIR, RARE),
    fixed("Fixed model, 30 groups", 1200, PAIR, groups=60),
    fixed("Fixed model, insurance", 2000, ("LDA", "LightGBM"), real="insurance", also=LOSS),
    regression("Fixed model, 12 groups", 600, REGRESSORS, cv="fixed", groups=24, also=("mae",)),
    regression("Fixed model, wages", 2000, REGRESSORS, cv="fixed", real="wages", also=("mae",)),
    *(
        Scenario(f"{count} {name}", 40 * count, learners, real=name, **leave_out(count))
        for name, count, learners in [
            ("communes", 5, ON_SITES),
            ("communes", 10, (*ON_SITES, "15-NN on noise", "LightGBM")),
            ("communes", 25, ON_SITES),
            ("schools", 5, (*ON_SITES, "forest")),
            ("schools", 10, (*ON_SITES, "15-NN", "tree")),
            ("districts", 10, ON_SITES),
        ]
    ),
    *(
        regression(f"{name.capitalize()}, {n:,} rows", n, REGRESSORS[:1], real=name, also=("mae",))
        for name in ("pharmacy visits", "flight delays", "doctor visits")
        for n in (300, 2000)
    ),
]


@dataclass(frozen=True)
class Run:
    """One cross-validation. The dicts are keyed by learner and twin."""

    y: np.ndarray  # this and the next two have an entry for each input row
    group: np.ndarray | None
    weight: np.ndarray | None
    row: np.ndarray  # this and the next have an entry for each prediction
    fold: np.ndarray
    outputs: dict  # out of fold
    of_all_rows: dict  # by each fold's model
    truth: dict  # by metric


def draw(scenario, rng, n, noise, period=1):
    """Return two views and the target. `noise(k)` gives k standard normal columns."""
    d = scenario.features
    common, *own = (noise(d) for _ in range(3))
    views = np.sqrt(scenario.alike) * common + np.sqrt(1 - scenario.alike) * np.array(own)
    if not scenario.shares:
        error = rng.standard_t(5, n) if scenario.heavy_tails else noise(1)[:, 0]
        scale = np.exp(scenario.volatility * rng.normal(size=n // period)).repeat(period)
        return views.astype(np.float32), common.sum(axis=1) / np.sqrt(d) + scale * error
    y = np.searchsorted(ndtri(np.cumsum(scenario.shares)[:-1]), noise(1)[:, 0])
    means = np.eye(len(scenario.shares), d) * scenario.signal / np.sqrt(2)
    return (views + means[y]).astype(np.float32), y


def draw_real(scenario, rng, n, group=None):
    """Sample real rows. The twins differ only in two columns of noise."""
    X, y, site = real_data(scenario.real)
    rows = rng.integers(len(y), size=n)
    if group is not None:  # each group is drawn from the site of its first row
        for members in (group == code for code in range(group.max() + 1)):
            rows[members] = rng.choice(
                np.flatnonzero(site == site[rows[members][0]]), members.sum()
            )
    views = [np.column_stack([X[rows], rng.normal(size=(n, 2))]) for _ in range(2)]
    return np.array(views, dtype=np.float32), y[rows]


@cache
def population(scenario):
    rng = np.random.default_rng(zlib.crc32(scenario.name.encode()))
    if scenario.real:
        return draw_real(scenario, rng, POPULATION)
    return draw(scenario, rng, POPULATION, lambda k: rng.normal(size=(POPULATION, k)))


def sample(scenario, rng):
    """Return two views, the target and the groups."""
    n, group = scenario.n, None
    if scenario.groups:
        ends = np.exp(scenario.uneven * rng.normal(size=scenario.groups)).cumsum()
        group = np.searchsorted(ends / ends[-1], (np.arange(n) + 0.5) / n)
    if scenario.real:
        return *draw_real(scenario, rng, n, group), group

    def noise(k):
        if scenario.groups:
            shared = rng.normal(size=(scenario.groups, k))[group]
        elif scenario.cv == "time":  # autoregressive, with a memory of about 20 rows
            shocks = np.sqrt(1 - 0.95**2) * rng.normal(size=(n + 200, k))
            shared = lfilter([1], [1, -0.95], shocks, axis=0)[200:]
        else:
            return rng.normal(size=(n, k))
        own = rng.normal(size=(n, k))
        return np.sqrt(scenario.shared) * shared + np.sqrt(1 - scenario.shared) * own

    period = n // (scenario.folds + 1) if scenario.volatility else 1
    return *draw(scenario, rng, n, noise, period), group


def splitter(scenario, seed):
    k = scenario.folds
    return {
        "stratified": ms.StratifiedKFold(k),
        "plain": ms.KFold(k),
        "groups": ms.GroupKFold(k),
        "repeats": ms.RepeatedStratifiedKFold(n_splits=k, n_repeats=4, random_state=seed),
        "shuffle": ms.ShuffleSplit(k, test_size=0.2, random_state=seed),
        "time": ms.TimeSeriesSplit(k),
    }[scenario.cv]


def splits_of(scenario, seed, y, group):
    if scenario.cv == "fixed":
        return [np.split(np.arange(scenario.n), 2)]
    if scenario.cv == "seeds":
        return list(ms.StratifiedKFold(scenario.folds).split(y, y)) * 5
    if scenario.cv != "overlap":
        return list(splitter(scenario, seed).split(y, y, group))
    days, horizon = np.arange(scenario.n), scenario.n - scenario.folds
    return [(days[: cut + 1], days[cut + 1 :][:horizon]) for cut in range(scenario.folds)]


def labels_of(output, n_classes):
    """Turn a learner's output into predictions. Of two classes, the second's chance is kept."""
    if not n_classes:
        return output
    return (output > 0.5).astype(np.intp) if n_classes == 2 else output.argmax(axis=1)


def auc(y, score):
    positives, negatives = np.sort(score[y == 1]), np.sort(score[y == 0])
    below = sum(negatives.searchsorted(positives, side).sum() for side in ("left", "right"))
    return below / (2 * len(positives) * len(negatives)) if 0 < len(positives) < len(y) else np.nan


def average_precision(y, score):
    positives, everyone = np.sort(score[y == 1]), np.sort(score)
    flagged = len(y) - everyone.searchsorted(positives)
    return np.mean((len(positives) - positives.searchsorted(positives)) / flagged)


def top_precision(y, score):
    """Return the share of positives in the top 5% of scores, where ties share their places."""
    places = max(len(y) // 20, 1)
    cut = np.sort(score)[-places]
    above = score > cut
    return (y[above].sum() + (places - above.sum()) * y[score == cut].mean()) / places


def weighted_kappa(y, predicted):
    by_chance = y.var() + predicted.var() + (y.mean() - predicted.mean()) ** 2
    return 1 - np.mean((y - predicted) ** 2) / by_chance


def median_error(y, predicted):
    return np.median(np.abs(y - predicted))


def f1_by_class(y, predicted, n_classes):
    hits, true, flagged = (
        np.bincount(v, minlength=n_classes) for v in (y[y == predicted], y, predicted)
    )
    return 2 * hits / np.maximum(true + flagged, 1)


def true_scores(scenario, folds):
    """Score the fold models from the truth of fresh rows, and their outputs for them."""
    y, output = map(np.concatenate, zip(*folds, strict=True))
    k = len(scenario.shares)
    predicted = labels_of(output, k)
    formulas = {
        "rmse": lambda: np.sqrt(np.mean((y - output) ** 2)),
        "mae": lambda: np.mean(np.abs(y - output)),
        "median_error": lambda: median_error(y, output),
        "accuracy": lambda: np.mean(y == predicted),
        "f1": lambda: f1_by_class(y, predicted, k)[1],
        "f1_macro": lambda: f1_by_class(y, predicted, k).mean(),
        "weighted_kappa": lambda: weighted_kappa(y, predicted),
        "log_loss": lambda: -np.log(np.abs(1 - y - output).clip(2.2e-16)).mean(),
        "roc_auc": lambda: np.nanmean([auc(*fold) for fold in folds]),
        "roc_auc_ovr": lambda: np.nanmean(
            [[auc(y == c, output[:, c]) for c in range(k)] for y, output in folds]
        ),
        "average_precision": lambda: np.mean([average_precision(*fold) for fold in folds]),
        "top_precision": lambda: top_precision(y, output),
    }
    return {name: formulas[name]() for name in scenario.metrics}


def forecast(scenario, rng):
    """Forecast a random walk from daily cut-offs, by its last value as seen through noise."""
    horizon = scenario.n - scenario.folds
    y = rng.normal(size=scenario.n).cumsum()
    fold = np.arange(scenario.folds).repeat(horizon)
    row = fold + np.tile(np.arange(1, horizon + 1), scenario.folds)
    outputs = {("last value", twin): (y + rng.normal(size=len(y)))[fold] for twin in (0, 1)}
    variances = np.arange(1, horizon + 1) + 1
    truth = {"rmse": np.sqrt(variances.mean()), "mae": np.sqrt(2 * variances / np.pi).mean()}
    return Run(y, None, None, row, fold, outputs, {}, dict.fromkeys(outputs, truth))


def generator(scenario, seed):
    return np.random.default_rng([seed, zlib.crc32(scenario.name.encode())])


def cross_validate(scenario, seed):
    rng = generator(scenario, seed)
    if scenario.cv == "overlap":
        return forecast(scenario, rng)
    views, y, group = sample(scenario, rng)
    fresh_views, fresh_y = population(scenario)
    splits = splits_of(scenario, seed, y, group)
    n, k = scenario.n, len(scenario.shares)
    outputs, of_all_rows, truth = {}, {}, {}
    starts = rng.integers(POPULATION - FRESH * n, size=len(splits))
    for key in ((learner, twin) for learner in scenario.learners for twin in (0, 1)):
        view = 0 if scenario.one_view else key[1]
        X, by_fold, fresh = views[view], [], []
        for number, ((train, test), start) in enumerate(zip(splits, starts, strict=True)):
            rows = slice(start, start + FRESH * len(test))
            new, luck = np.concatenate([X, fresh_views[view, rows]]), rng
            if scenario.cv == "seeds":
                luck = np.random.default_rng([seed, key[1], number // scenario.folds])
            output = LEARNERS[key[0]](X[train], y[train], new, luck)
            if k:  # a class that the training rows lack has no chance
                output = np.column_stack([output, np.zeros((len(new), k - output.shape[1]))])
                output = output[:, 1] if k == 2 else output
            by_fold.append(output[:n].copy())
            fresh.append((fresh_y[rows], output[n:]))
        tested = (own[test] for own, (_, test) in zip(by_fold, splits, strict=True))
        outputs[key], of_all_rows[key] = np.concatenate([*tested]), by_fold
        truth[key] = true_scores(scenario, fresh)
    row = np.concatenate([test for _, test in splits])
    fold = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
    weight = np.exp(scenario.weights * rng.normal(size=n)) if scenario.weights else None
    return Run(y, group, weight, row, fold, outputs, of_all_rows, truth)
