"""Fingerprints that tell whether two values are the same: data, estimators and code.

One pickler hashes them all. `fingerprint` takes a class or function for what it is in this
process. `CodeFingerprint` also reads the code behind it, and so shows an edit between two runs.
"""

import builtins
import copyreg
import dis
import hashlib
import os
import pickle
import re
import sys
import types
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

SCALARS = {types.NoneType, bool, int, float, str, bytes}
CODE = (type, FunctionType, ModuleType)
# Python's own objects that pickle poorly or not at all, and the attributes that say what they do.
DEFINED_BY = {
    CodeType: "co_code co_consts co_names co_exceptiontable co_varnames co_argcount "
    "co_kwonlyargcount co_flags",
    types.MethodType: "__func__ __self__",
    staticmethod: "__func__",
    classmethod: "__func__",
    property: "fget fset",
    cached_property: "func",
    types.MemberDescriptorType: "__name__",
    types.GetSetDescriptorType: "__name__",
}
OPAQUE_BUILTINS = {"eval", "exec", "globals", "__import__"}  # these reach what no name shows
# The next two patterns are sought in code, written by `_word`. No key can show what these calls
# would read: any variable, a file, or a database or service.
UNWATCHED = re.compile(
    r"""(?<!\S)\.?(
        import_module | sys\ \.modules | _getframe | f_globals | __globals__ | get_ipython
        | (read|scan)_(csv|table|parquet|feather|ipc|excel|json|pickle|hdf|text|bytes)
        | (np|numpy|joblib|pickle|json|torch|yaml|tomllib)\ \.(safe_)?load | (?<!\.)load
        | load_npz | load_model | from_pretrained | loadtxt | genfromtxt | fromfile | imread
        | listdir | iterdir | glob | (gzip|Image)\ \.open | open(?=\ ='rb?'|\ CALL\ BEFORE_WITH)
        | (?<!\.)open(?!(\ \S+){1,9}\ ='[wax][bt]?'(\ =\S+)*\ CALL)  # unless it is to write
        | read_(sql|database)\w* | connect | create_engine | duckdb\ \.\w+
        | urlopen | (requests|httpx)\ \.\w+ | check_output
    )(?!\S)""",
    re.VERBOSE,
)
# The group is the variable's name, if that is written out in full.
ENVIRONMENT = re.compile(
    r"\b(?:environ|getenv|expandvars)\b(?:(?: \.get)? ='(\w+)'(?: =\S+)? (?:CALL|BINARY_SUBSCR) )?"
)
TABLES = ("DataFrame", "LazyFrame", "Series", "Index", "Expr")  # users register accessors on these
IDENTIFIER = r"[^\W\d]\w*"
REQUIREMENT = re.compile(r"^Requires-Dist: *([\w.-]+)(?!.*\bextra\b)", re.MULTILINE)


def fingerprint(*values: Any) -> str | None:
    """Return a hash that equal values share, however they lie in memory.

    What cannot be pickled cannot be told apart, and gives `None`.
    """
    try:
        return _Fingerprint().of(values)
    except Exception:
        return None


class _Hasher(pickle.Pickler):
    """Pickles into a hash."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        super().__init__(types.SimpleNamespace(write=self._hash.update), protocol=5)
        self.fast = True  # without the memo, equal values give equal bytes
        self._met: dict[int, tuple[int, Any]] = {}  # holds each object, so that no id is reused

    def of(self, value: Any) -> str:
        """Add a value to the hash, and return that."""
        self.dump(value)
        return self._hash.hexdigest()


class _Fingerprint(_Hasher):
    """Hashes what a value holds.

    `joblib.hash` would tell equal tables apart by how they lie in memory, and takes twice as long
    on numbers and twenty times on text.
    """

    def persistent_id(self, value: Any) -> Any:
        """Return what to pickle in a value's place, or `None` for the value itself."""
        kind = type(value)
        if kind in SCALARS or kind is tuple or kind is dict:
            return None
        if kind is list:  # a long one goes faster without a call of this method for each entry
            is_flat = len(value) > 100 and set(map(type, value)) <= SCALARS
            return _Hasher().of(value) if is_flat else None
        if kind is set or kind is frozenset:
            return kind.__name__, sorted(value, key=repr)
        if (parts := _data_parts(value)) is not None:
            return parts
        if hasattr(value, "__dict__") or isinstance(value, types.BuiltinFunctionType):
            if id(value) in self._met:  # it may hold itself, or be held twice
                return "met", self._met[id(value)][0]
            self._met[id(value)] = len(self._met), value
        return self.describe(value)

    def describe(self, value: Any) -> Any:
        """Return what to pickle in place of an object that is not data, or `None`."""
        if isinstance(value, CODE):
            return None if _is_importable(value) else id(value)
        if not hasattr(type(value), "__sklearn_clone__") or any(n[-1] == "_" for n in vars(value)):
            return None
        # An unfitted estimator's pickle may leave attributes out. Its request for metadata holds
        # the estimator that made it, which may since have been fitted.
        request = {"_metadata_request": repr(vars(value).get("_metadata_request"))}
        return type(value), sorted((vars(value) | request).items())


def _data_parts(data: Any) -> Any:
    """Take an array or a table apart into what it holds. Anything else gives `None`."""
    kind = type(data)
    if kind is np.ndarray or kind is np.memmap:
        if data.dtype.hasobject:
            return data.shape, str(data.dtype), data.ravel().tolist()
        values = np.ascontiguousarray(data).reshape(-1).view(np.uint8)
        return data.shape, str(data.dtype), hashlib.sha256(values.data).digest()
    if kind is pd.DataFrame:
        return "table", data.attrs, data.columns, data.index, [_values(c) for _, c in data.items()]
    if kind is pd.Series:
        return "column", data.attrs, data.name, data.index, _values(data)
    if isinstance(data, pd.MultiIndex):
        return list(data.names), [data.get_level_values(n) for n in range(data.nlevels)]
    if isinstance(data, pd.Index):
        return "index", data.name, getattr(data, "freqstr", None), _values(data)
    if sparse.issparse(data):
        matrix = data.tocsr()
        return kind.__name__, matrix.shape, matrix.data, matrix.indices, matrix.indptr
    if kind.__module__ == "polars.dataframe.frame":
        return "polars", data.get_columns()
    if kind.__module__ == "polars.series.series":
        return data.name, str(data.dtype), np.asarray(data.is_null()), np.asarray(data.drop_nulls())
    return None


def _values(column: pd.Series | pd.Index) -> Any:
    array = column.array
    if isinstance(column.dtype, np.dtype):
        return np.asarray(array)
    if isinstance(array, pd.Categorical):
        return array.ordered, array.categories, array.codes
    if hasattr(array, "asi8"):  # times with a zone, and periods
        return str(array.dtype), array.asi8
    missing = np.asarray(array.isna())
    return repr(array.dtype), missing, np.asarray(array[~missing] if missing.any() else array)


def _is_importable(code: Any) -> bool:
    """Whether its module and its name lead to this very class or function."""
    found: Any = sys.modules.get(getattr(code, "__module__", ""))
    for name in getattr(code, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return getattr(found, "__func__", found) is code


class CodeFingerprint(_Fingerprint):
    """Hashes the user's own code with all that it names, and installed code by its release."""

    def __init__(self) -> None:
        super().__init__()
        self._scopes: dict[int, dict[str, Any]] = {}  # the globals of the user's functions
        self._texts: set[str] = set()  # any of which may name a variable, far from where it is read
        # These have members that count only if a text names them: see `_counts_if_named`.
        libraries = pd, sys.modules.get("polars")
        self._holders = [
            builtins,
            *(getattr(m, name, object) for m in libraries for name in TABLES),
        ]

    def of(self, value: Any) -> str:
        """Return the value's fingerprint. Raise an error that says why, if it can have none."""
        digest, n_variables = super().of(value), 0
        while len(variables := list(self._variables_in_texts())) > n_variables:
            digest, n_variables = super().of(variables), len(variables)  # they may name more
        return digest

    def _variables_in_texts(self) -> Iterator[tuple[str, Any]]:
        """Yield the globals that a text names as pandas does, and the members that one names."""
        names = {name for text in self._texts for name in re.findall(f"@({IDENTIFIER})", text)}
        for scope in self._scopes.values():
            yield from ((name, scope[name]) for name in sorted(names & scope.keys()))
        for holder in self._holders:
            named = sorted(vars(holder).keys() & self._texts)
            members = ((name, getattr(holder, name, None)) for name in named if name[:2] != "__")
            yield from (member for member in members if _counts_if_named(*member))

    def persistent_id(self, value: Any) -> Any:
        """Note each text on its way into the hash."""
        if type(value) is str:
            self._texts.add(value)
        return super().persistent_id(value)

    def describe(self, value: Any) -> Any:
        """Return what decides how an object behaves, or `None` if its pickle says it all."""
        match value:
            case ModuleType(__name__=name):
                self._holders.append(value)
                return name, installed_release(name) or _members(value)
            case FunctionType():
                return self._function(value)
            case type(__module__=module, __qualname__=name):
                origin = module, name, installed_release(module)
                if installed_release(module) and "<locals>" not in name:
                    return origin
                self._holders.append(value)
                return origin, type(value), value.__bases__, _members(value)
            case types.MappingProxyType():
                return "proxy", dict(value)
        for kind, attributes in DEFINED_BY.items():
            if isinstance(value, kind):
                return type(value), tuple(getattr(value, name) for name in attributes.split())
        if callable(value) and isinstance(bare_name := _reduced(value), str):
            # It pickles as a name alone: compiled code, or a wrapper such as `lru_cache`.
            module = pickle.whichmodule(value, bare_name)  # type: ignore[attr-defined]
            wrapped = getattr(value, "__wrapped__", None)
            if wrapped is None and not installed_release(module):
                raise ValueError(f"{module}.{bare_name} is compiled code of no installed package")
            return module, bare_name, installed_release(module), wrapped
        if hasattr(value, "__dict__") and not installed_release(type(value).__module__):
            # The user's own way to pickle may leave out an attribute that matters.
            state = [list(p) if isinstance(p, Iterator) else p for p in _reduced(value)[1:]]
            return type(value), vars(value), state
        return super().describe(value)

    def _function(self, function: FunctionType) -> Any:
        # Go by where the code lives: a decorator from a library may wrap the user's function.
        release = installed_release(function.__globals__.get("__name__", ""))
        name = function.__module__, function.__qualname__, release
        if function is os.getenv:  # imported by itself, perhaps under another name
            return sorted(os.environ.items())
        if hasattr(function, "dispatch"):  # `singledispatch`, whose closure changes with use
            return name, dict(vars(function)["registry"])
        if release and installed_release(function.__module__) and _is_importable(function):
            return name
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        body = function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
        if release:
            return name, body, closure
        self._scopes[id(function.__globals__)] = function.__globals__
        return name, body, closure, list(_used_by(function.__code__, function.__globals__))


def _reduced(value: Any) -> Any:
    reduce = copyreg.dispatch_table.get(type(value))
    return reduce(value) if reduce else value.__reduce_ex__(5)


def _members(holder: type | ModuleType) -> dict[str, Any]:
    # Python keeps notes of its own under such names, some of them only after first use.
    return {
        name: member
        for name, member in vars(holder).items()
        if not name.startswith(("__", "_abc_")) or (callable(member) and name != "__loader__")
        # A loader that nothing calls must not rule out the cache, so it waits to be named.
        if not (
            name.startswith(("load", "read"))
            and isinstance(member, FunctionType | classmethod | staticmethod)
        )
    }


def _counts_if_named(name: str, member: Any) -> bool:
    """Whether it is a setting, such as `sys.argv`, or the user's code, such as an accessor."""
    if type(member) in SCALARS or type(member) is list:
        return not name.startswith("_")  # a notebook keeps its last output there
    module = getattr(getattr(member, "fget", member), "__module__", None)
    return isinstance(module, str) and not installed_release(module)


def _word(step: dis.Instruction) -> str:
    """Write a step of code as one word: `name`, `.attribute`, `=constant` or `OPERATION`."""
    if step.opname == "LOAD_CONST":
        return f"={step.argval!r}".replace(" ", "-")
    dot = "." if step.opname in ("LOAD_ATTR", "LOAD_METHOD") else ""
    return dot + (step.argval if step.opcode in dis.hasname else step.opname)


def _used_by(code: CodeType, scope: dict[str, Any]) -> Iterator[Any]:
    """Yield the globals, modules and environment variables that a function's code names."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    texts = [s.argval for s in steps if s.opname == "LOAD_CONST" and isinstance(s.argval, str)]
    listing = " ".join(
        _word(s) for s in steps if s.opname not in ("PUSH_NULL", "PRECALL", "KW_NAMES")
    )
    opaque = (names & OPAQUE_BUILTINS).difference(scope)
    opaque |= {found[1].replace(" ", "") for found in UNWATCHED.finditer(listing)}
    evaluates = bool({"eval", "query"} & {*code.co_names})
    if evaluates and any(text.endswith("@") for text in texts):
        opaque.add("a variable whose name is put together")
    if opaque:
        raise ValueError(
            f"{code.co_qualname} uses {min(opaque)}, which can reach any value. Get the value "
            "beforehand, and give it to the model as a parameter"
        )
    yield [os.getenv(n) if n else sorted(os.environ.items()) for n in ENVIRONMENT.findall(listing)]
    yield date.today() if {"today", "now", "utcnow"} & {*code.co_names, *texts} else None
    # `pandas.eval` and model formulas read variables by their bare names.
    names.update(re.findall(IDENTIFIER, " ".join(t for t in texts if evaluates or "~" in t)))
    yield [(name, scope[name]) for name in sorted(names & scope.keys())]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":  # import now what it would import when it runs
            with suppress(ImportError):  # the function may do without it
                yield __import__(step.argval, scope, None, members.argval or ["*"], level.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _used_by(constant, scope)


@cache
def installed_release(name: str) -> str | None:
    """Return a hash of an installed module, its package, and all that the package requires.

    Anything else gives `None`: a script, a notebook, an editable install, a copied folder.
    Clear the cache to see what has been installed since.
    """
    package = str(name).partition(".")[0]
    release = _package_release(package) if name == package else installed_release(package)
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
    if release and file.suffix == ".py" and file.is_file():  # it may be patched in place
        return fingerprint(release, file.read_bytes())
    return release


def _package_release(package: str) -> str | None:
    if package == "cvagg" or package in sys.builtin_module_names:
        return sys.version  # cvagg's version is in every key
    module = sys.modules.get(package)
    path = next(iter(getattr(module, "__path__", ())), None) or getattr(module, "__file__", None)
    if path is None or package == "__main__" or not (folder := Path(path).parent).is_dir():
        return None
    if package in sys.stdlib_module_names and folder.is_relative_to(sys.base_prefix):
        return sys.version
    distributions = list(_distributions_in(folder, folder.stat().st_mtime_ns).get(package, ()))
    descriptions, seen = [], set[str]()
    for distribution in distributions:  # the list grows by what each one requires
        about = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
        # RECORD has a hash of each file, and so also shows a new build of the same version.
        descriptions.append((about, distribution.read_text("RECORD")))
        for name in sorted(set(REQUIREMENT.findall(about)) - seen):
            seen.add(name)
            distributions += list(metadata.distributions(name=name))[:1]
    return fingerprint(descriptions) if descriptions else None


@cache
def _distributions_in(folder: Path, changed: int) -> dict[str, list[metadata.Distribution]]:
    """Return the distributions that each package in a folder came from, as of its last change.

    `metadata.packages_distributions` is far slower, and counts editable installs.
    """
    owners: dict[str, list[metadata.Distribution]] = {}
    # Elsewhere, an egg-info lies beside source that is being worked on.
    for about in sorted(folder.glob("*-info" if "-packages" in folder.name else "*.dist-info")):
        distribution = metadata.PathDistribution(about)
        lists = about.name, *map(distribution.read_text, ["RECORD", "top_level.txt"])
        for package in set(re.findall(r"\n(\w+)", "\n".join(["", *filter(None, lists)]))):
            owners.setdefault(package, []).append(distribution)
    return owners
