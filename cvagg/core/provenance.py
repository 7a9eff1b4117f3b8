"""A plain record of what produced a result."""

import platform
import reprlib
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy

from . import __version__
from .task import PREDICTED, SCORES

VERSIONS = {
    "python": platform.python_version(),
    "cvagg": __version__,
    **{name: version(name) for name in ("scikit-learn", "numpy", "pandas", "scipy")},
}
PREFIT = "prefit"  # the `cv`, and so the "splitter", of a model that was tested as it was
MOST_LISTED = 20
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 200
_brief.maxlist = _brief.maxtuple = _brief.maxdict = MOST_LISTED


def read_tags(tags: Mapping[str, Any] | None) -> dict[str, Any]:
    """Copy the user's tags. What is not text, a number or a truth value becomes text."""
    if tags is not None and not isinstance(tags, Mapping):
        raise TypeError(f"tags must be a dict, such as {{'data': 'v3'}}, not {tags!r}.")
    return {str(key): _plain(value, str) for key, value in (tags or {}).items()}


def provenance(
    *,
    estimator: Any = None,
    parts: Iterable[Any] = (),
    splitter: Any = None,
    data: str | None = None,
    tags: Mapping[str, Any] | None = None,
    chosen: Sequence[Mapping[str, Any]] = (),
) -> dict[str, Any]:
    """Describe a run in values that JSON can hold.

    `parts` are the estimators in the model, `data` is the data's fingerprint, and `chosen` is
    what each fold's model chose for itself.
    """
    params = estimator.get_params() if hasattr(estimator, "get_params") else {}
    described = {name: _plain(value, _describe) for name, value in params.items()}
    listed = getattr(splitter, "cv", None)  # in scikit-learn's wrapper of an iterable
    splits = f"{len(listed)} given splits" if isinstance(listed, list) else _one_line(splitter)
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "estimator": None if estimator is None else type(estimator).__name__,
        "methods": [method for method in PREDICTED | SCORES if hasattr(estimator, method)],
        "params": described | _as_chosen(params, chosen),
        "splitter": splitter if isinstance(splitter, str | None) else splits,
        "data": data,
        "versions": VERSIONS | _libraries(parts),
        "tags": read_tags(tags),
    }


def plain_param(value: Any) -> Any:
    """Return a parameter's value as JSON can hold it."""
    return _plain(value, _one_line)


def _libraries(parts: Iterable[Any]) -> dict[str, str]:
    """Give the version of each other package that some estimators' classes come from."""
    names = {kind.__module__.partition(".")[0] for part in parts for kind in type(part).__mro__}
    found = ((name, getattr(sys.modules.get(name), "__version__", None)) for name in sorted(names))
    return {name: str(number) for name, number in found if number and name != "sklearn"}


def _as_chosen(params: Mapping[str, Any], chosen: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Give the folds' values in place of each default that a search or the like replaced."""
    replaced: dict[str, Any] = {}
    for name in dict.fromkeys(name for fold in chosen for name in fold):
        values = [fold[name] for fold in chosen if name in fold]
        distinct = list(dict.fromkeys(map(str, values)))
        key = next((key for key in _defaults_of(name, params) if key not in replaced), name)
        shown = ", ".join(distinct[:MOST_LISTED]) + (", ..." if distinct[MOST_LISTED:] else "")
        replaced[key] = values[0] if len(distinct) == 1 else f"chosen in each fold: {shown}"
    return replaced


def _defaults_of(name: str, params: Mapping[str, Any]) -> list[str]:
    """Return the keys under which a searched estimator may list this parameter, best first."""
    spaces = ("param_grid", "param_distributions", "search_spaces")
    searches = [key.removesuffix(end) for key in params for end in spaces if key.endswith(end)]
    owner, _, rest = name.partition("__")
    keys = [f"{search}estimator__{name}" for search in searches]
    searches.sort(key=lambda search: f"{owner}__" not in search)
    keys += [f"{search}estimator__{rest}" for search in searches]
    return [key for key in keys if key in params]


def _plain(value: Any, describe: Callable[[Any], str]) -> Any:
    value = value.item() if isinstance(value, numpy.number | numpy.bool_) else value
    exact = value is None or type(value) in (bool, int, str)
    return value if exact or (type(value) is float and numpy.isfinite(value)) else describe(value)


def _describe(value: Any) -> str:
    """Name an estimator by its class: its parameters are listed too, and its repr is slow."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value).__name__
    if isinstance(value, list | tuple) and len(value) <= MOST_LISTED:
        return f"[{', '.join(map(_describe, value))}]"
    return _brief.repr(value)


def _one_line(value: Any) -> str:
    return " ".join(_brief.repr(value).split())
