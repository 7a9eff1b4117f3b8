"""Digests that tell whether two pieces of work are the same."""

import dis
import hashlib
import pickle
import site
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

CODE = (type, types.FunctionType, types.ModuleType)


class _Stream(pickle.Pickler):
    """Pickle values into a hash."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        super().__init__(types.SimpleNamespace(write=self.hash.update), protocol=5)
        self.fast = True  # without the memo, equal values give equal bytes


class _Digest(_Stream):
    """Hash one value. Functions and classes stand for themselves, by identity."""

    def of(self, value: Any) -> str | None:
        try:
            self.dump(value)
        except Exception:  # what cannot be pickled cannot be told apart
            return None
        return self.hash.hexdigest()

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, CODE):
            return self.describe(value)
        if type(value) in (set, frozenset):
            return repr(sorted(map(self.nested, value)))
        return None

    def nested(self, value: Any) -> str:
        inner = type(self)()
        inner.__dict__.update({**self.__dict__, "hash": inner.hash})
        inner.dump(value)
        return inner.hash.hexdigest()

    def describe(self, code: Any) -> str:
        return str(id(code))


class _CodeDigest(_Digest):
    """Also hash the user's own code, and the version of each installed package."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: dict[int, tuple[Any, str]] = {}

    def describe(self, code: Any) -> str:
        if id(code) not in self.seen:
            is_module = isinstance(code, types.ModuleType)
            module = code.__name__ if is_module else code.__module__ or ""
            name = f"{module}.{getattr(code, '__qualname__', '')}"
            self.seen[id(code)] = code, name  # ends the recursion of code that names itself
            self.seen[id(code)] = code, f"{name} {self.nested(_contents(code, module))}"
        return self.seen[id(code)][1]

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return self.nested((value.co_code, value.co_consts, value.co_names))
        if callable(value) and not isinstance(value, CODE) and hasattr(value, "__wrapped__"):
            return self.nested(value.__wrapped__)  # such as lru_cache's, which pickles by name
        return super().persistent_id(value)


def _contents(code: Any, module: str) -> Any:
    """Return what decides how a module, a class or a function behaves."""
    if isinstance(code, types.FunctionType):
        # Go by where the code lives: a decorator from a library may wrap the user's function.
        module = code.__globals__.get("__name__", "")
        closure = [cell.cell_contents for cell in code.__closure__ or ()]
        if _is_installed(module):
            wrapped = [*closure, *vars(code).values(), *getattr(code, "registry", {}).values()]
            return _version(module), [value for value in wrapped if isinstance(value, CODE)]
        bodies = list(_bodies(code.__code__))
        names = sorted({name for body in bodies for name in body.co_names} & {*code.__globals__})
        used = [code.__globals__[name] for name in names]
        imported = [module for body in bodies for module in _imports(body, code.__globals__)]
        return code.__code__, code.__defaults__, code.__kwdefaults__, closure, used, imported
    if _is_installed(module):
        return _version(module)
    members = {
        name: _unwrapped(member)
        for name, member in vars(code).items()
        if callable(member) or not name.startswith(("__", "_abc_"))
    }
    return getattr(code, "__bases__", ()), members


def _unwrapped(member: Any) -> Any:
    """Return the functions behind a descriptor, which cannot be pickled."""
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, property):
        return member.fget, member.fset
    return member.func if isinstance(member, cached_property) else member


def _bodies(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _bodies(constant)


def _imports(body: types.CodeType, scope: dict[str, Any]) -> Iterator[types.ModuleType]:
    """Import now what a function would import when it runs."""
    steps = [step for step in dis.get_instructions(body) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with suppress(ImportError):  # the function may do without it
                yield __import__(step.argval, scope, None, names.argval or ["*"], level.argval)


@cache
def _is_installed(module: str) -> bool:
    package = module.partition(".")[0]
    if package == "cvagg":
        return True
    file = getattr(sys.modules.get(package), "__file__", None) or getattr(
        sys.modules.get(module), "__file__", None
    )
    if package == "__main__" or file is None:
        return package in sys.stdlib_module_names
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).is_relative_to(folder) for folder in folders)


def _version(module: str) -> str:
    package = sys.modules.get(module.partition(".")[0])
    return str(getattr(package, "__version__", sys.version))


def sameness(value: Any) -> str | None:
    """Return a digest that equal values share within this process, or `None`."""
    return _Digest().of(value)


def lasting_digest(value: Any) -> str | None:
    """Return a digest that also changes with the code behind the value, or `None`."""
    return _CodeDigest().of(value)


def data_digest(*inputs: Any) -> str | None:
    """Return a digest of data that does not depend on how it lies in memory, or `None`."""
    digest = _Stream()
    try:
        for piece in _pieces(inputs):
            if type(piece) is np.ndarray and not piece.dtype.hasobject:
                digest.hash.update(f"{piece.dtype} {piece.shape}".encode())
                digest.hash.update(np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data)
            else:
                digest.dump(piece.tolist() if isinstance(piece, np.ndarray) else piece)
    except Exception:  # what cannot be pickled cannot be told apart
        return None
    return digest.hash.hexdigest()


def _pieces(inputs: Iterable[Any]) -> Iterator[Any]:
    """Take data apart into NumPy arrays where it can be, since those hash fastest."""
    for values in inputs:
        dtype = getattr(values, "dtype", None)
        yield f"{getattr(values, 'shape', '')} {dtype}"
        if sparse.issparse(values):
            matrix = values.tocsr()
            yield from (matrix.data, matrix.indices, matrix.indptr)
        elif isinstance(values, pd.DataFrame):
            yield from _pieces(
                [values.columns, values.index, *(c.array for _, c in values.items())]
            )
        elif isinstance(values, pd.Series):
            yield from _pieces([values.index, values.array])
        elif isinstance(values, pd.MultiIndex):
            yield from _pieces([*values.levels, *values.codes])
        elif isinstance(values, pd.Index):
            yield from _pieces([values.array])
        elif isinstance(values, pd.Categorical):
            yield from _pieces([values.ordered, values.categories, values.codes])
        elif hasattr(values, "asi8"):  # times, with or without a zone, and periods
            yield values.asi8
        elif isinstance(values, pd.api.extensions.ExtensionArray) and values.isna().any():
            yield from _pieces([np.asarray(values.isna()), values.dropna()])
        elif isinstance(values, np.ma.MaskedArray):
            yield from (np.asarray(values), np.ma.getmaskarray(values))
        elif hasattr(values, "get_columns"):  # polars
            yield from _pieces([values.columns, *values.get_columns()])
        elif hasattr(values, "drop_nulls") and values.null_count():
            yield from _pieces([values.is_null(), values.drop_nulls()])
        else:
            yield values if dtype is None else np.asarray(values)
