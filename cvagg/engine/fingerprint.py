"""Digests that tell whether two pieces of work are the same."""

import hashlib
import io
import pickle
import site
import sys
import sysconfig
import types
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

CODE = (type, types.FunctionType, types.ModuleType)


class _Digest(pickle.Pickler):
    """Hash a value by pickling it. Functions and classes stand for themselves, by identity."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        super().__init__(types.SimpleNamespace(write=self.hash.update), protocol=5)
        self.fast = True  # without the memo, equal values give equal bytes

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
        return super().persistent_id(value)


def _contents(code: Any, module: str) -> Any:
    """Return what decides how a module, a class or a function behaves."""
    if isinstance(code, types.FunctionType):
        # Go by where the code lives: a decorator from a library may wrap the user's function.
        module = code.__globals__.get("__name__", "")
        closure = [cell.cell_contents for cell in code.__closure__ or ()]
        if _is_installed(module):
            return _version(module), [value for value in closure if isinstance(value, CODE)]
        names = _names_in(code.__code__)
        used = {name: code.__globals__[name] for name in names if name in code.__globals__}
        own_modules = [sys.modules[n] for n in names if n in sys.modules and not _is_installed(n)]
        return code.__code__, code.__defaults__, code.__kwdefaults__, closure, used, own_modules
    if _is_installed(module):
        return _version(module)
    members = {
        name: _unwrapped(member)
        for name, member in vars(code).items()
        if callable(member) or not name.startswith(("__", "_abc_"))
    }
    return getattr(code, "__bases__", ()), members


def _unwrapped(member: Any) -> Any:
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, property):
        return member.fget, member.fset
    if isinstance(member, cached_property | partial):
        return member.func, getattr(member, "args", ()), getattr(member, "keywords", {})
    return getattr(member, "__wrapped__", member) if not isinstance(member, CODE) else member


def _names_in(code: types.CodeType) -> list[str]:
    inner = (_names_in(c) for c in code.co_consts if isinstance(c, types.CodeType))
    return sorted(set(code.co_names).union(*inner))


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
    """Return a digest of data that does not depend on how it lies in memory."""
    digest = hashlib.sha256()
    for values in inputs:
        if sparse.issparse(values):
            matrix = values.tocsr()
            columns = [matrix.data, matrix.indices, matrix.indptr]
        elif isinstance(values, pd.DataFrame):
            columns = [values.columns, values.index, *(column for _, column in values.items())]
        elif isinstance(values, pd.Series):
            columns = [values.index, values]
        elif hasattr(values, "get_columns"):  # polars
            columns = [values.columns, *values.get_columns()]
        else:
            columns = [values]
        digest.update(repr(getattr(values, "shape", None)).encode())
        for column in columns:
            dtype = getattr(column, "dtype", None)
            digest.update(repr(dtype).encode())
            array = np.asarray(column) if dtype is not None else None
            if array is not None and not array.dtype.hasobject:
                digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
                continue
            # Categories past those that a repr shows can matter to a model too.
            extra = (
                list(getattr(dtype, "categories", ()))
                if isinstance(dtype, pd.CategoricalDtype)
                else []
            )
            stream = io.BytesIO()
            pickler = pickle.Pickler(stream, protocol=5)
            pickler.fast = True
            try:
                pickler.dump((column if array is None else array.tolist(), extra))
            except Exception:
                return None
            digest.update(stream.getbuffer())
    return digest.hexdigest()
