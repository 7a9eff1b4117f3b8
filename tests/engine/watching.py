"""See what a run did from outside: by other libraries' methods, and by the file that it saves."""

import json
import tempfile
import zipfile
from functools import wraps
from pathlib import Path

import numpy as np

import cvagg


def before_each_call(monkeypatch, kind, method, note):
    """Call `note` with the arguments of each call. A subclass would switch the shortcuts off."""
    real = getattr(kind, method)

    @wraps(real)
    def noted(*args, **kwargs):
        note(*args, **kwargs)
        return real(*args, **kwargs)

    monkeypatch.setattr(kind, method, noted)


class Saved:
    """A result's file, read and edited by the format in docs/archive.md."""

    def __init__(self, result):
        with tempfile.TemporaryDirectory() as folder:
            result.save(path := Path(folder, "result"))
            with zipfile.ZipFile(path) as archive:
                self.members = {name: archive.read(name) for name in archive.namelist()}
        self.manifest = json.loads(self.members.pop("manifest.json"))

    def arrays(self, described):
        return described and {
            name: np.frombuffer(self.members[one["member"]], one["dtype"]).reshape(one["shape"])
            for name, one in described.items()
        }

    @property
    def in_sample(self):
        return self.arrays(self.manifest["in_sample"])

    @property
    def training(self):
        return self.arrays(self.manifest["folds"]["training"])

    def with_training(self, arrays):
        for one in (self.manifest["folds"]["training"] or {}).values():
            del self.members[one["member"]]
        self.manifest["folds"]["training"] = arrays and {
            name: self.add(f"training.{name}.bin", array) for name, array in arrays.items()
        }
        return self

    def add(self, member, array):
        self.members[member] = array.tobytes()
        return {"type": "array", "member": member, "dtype": array.dtype.str, "shape": array.shape}

    def load(self):
        with tempfile.TemporaryDirectory() as folder:
            with zipfile.ZipFile(path := Path(folder, "result"), "w") as archive:
                archive.writestr("manifest.json", json.dumps(self.manifest))
                for name, content in self.members.items():
                    archive.writestr(name, content)
            return cvagg.load(path)
