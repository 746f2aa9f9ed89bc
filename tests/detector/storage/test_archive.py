import dataclasses
import io
import json
import zipfile
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from oddrow import OddrowError
from oddrow.detector.storage.archive import ArchiveReader, build, write_archive


@dataclass(frozen=True)
class Leaf:
    TAG = "leaf/1"

    cells: np.ndarray

    def check(self):
        if self.cells.ndim != 2:
            raise OddrowError("not a matrix")


@dataclass(frozen=True)
class Root:
    TAG = "root/1"

    leaves: tuple[Leaf, ...]
    pair: tuple[str, int | float]
    limit: float
    kind: Literal["a", "b"]
    spare: Leaf | None


STRIDED = np.arange(24.0).reshape(4, 6)[::2, ::3].T
ROOT = Root((Leaf(STRIDED), Leaf(np.empty((0, 3), bool))), ("é", np.int64(3)), -np.inf, "b", None)


def members():
    file = io.BytesIO()
    write_archive(file, {}, ROOT)
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read(contents, compression=zipfile.ZIP_STORED, cls=Root):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return build(ArchiveReader(zipfile.ZipFile(file), len(file.getvalue())).tree(), cls)


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_everything_comes_back():
    back = read(members())
    np.testing.assert_array_equal(back.leaves[0].cells, STRIDED)
    assert (back.leaves[1].cells.shape, back.leaves[1].cells.dtype) == ((0, 3), bool)
    assert (back.pair, back.limit, back.kind, back.spare) == (("é", 3), -np.inf, "b", None)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("kind", "c"),
        ("limit", "1"),
        ("pair", ["a"]),
        ("pair", ["a", True]),
        ("pair", ["a", 10**30]),
        ("spare", {"type": "root/1", "fields": {}}),
        ("spare", {"type": "leaf/1", "fields": {}}),
        ("spare", {"type": "leaf/1", "fields": {"cells": {"array": "leaves.0.cells.npy"}}}),  # a second reading
    ],
)
def test_only_what_the_annotations_name_is_loaded(field, value):
    contents = members()
    manifest = json.loads(contents["manifest.json"])
    manifest["content"]["fields"][field] = value
    with pytest.raises(OddrowError):
        read(contents | {"manifest.json": json.dumps(manifest)})


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (npy(np.zeros(3)), "not a matrix"),
        (npy(np.array([[None]])), "plain array"),
        (npy(np.zeros((1, 1))).replace(b"(1, 1), }" + b" " * 12, b"(1, 1000000000000), }"), "plain array"),
    ],
    ids=["checked", "pickled", "claims a terabyte"],
)
def test_arrays_are_vetted(data, message):
    with pytest.raises(OddrowError, match=message):
        read(members() | {"leaves.0.cells.npy": data})


def test_compressed_members_are_refused_unopened():
    with pytest.raises(OddrowError, match="compressed"):
        read(members(), zipfile.ZIP_DEFLATED)


def test_a_class_may_be_renamed_and_gain_a_field_with_a_default():
    renamed = dataclasses.make_dataclass(
        "Renamed", [*Root.__annotations__.items(), ("added", int, 7)], namespace={"TAG": Root.TAG}
    )
    back = read(members(), cls=renamed)
    assert (type(back), back.pair, back.added) == (renamed, ("é", 3), 7)
