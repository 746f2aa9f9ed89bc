"""Frozen dataclasses to and from a zip of ``manifest.json`` and ``.npy`` arrays, with no pickle.

A class is stored under its ``TAG``, so its name may change. The fields' annotations are the allow-list: a file can
choose among the classes that a field's annotation names, and their subclasses, and nothing else. A field with a default
may be absent. Members are stored uncompressed and each is read once, so loading allocates no more than the file's own
size. A class's ``for_saving()`` gives what is written in its place, and its ``check()`` runs as soon as it is read.
"""

import dataclasses
import enum
import functools
import json
import math
import types
import typing
import zipfile
from typing import IO, Any

import numpy as np

from oddrow.errors import OddrowError

_MANIFEST = "manifest.json"
_MANIFEST_BYTES = 256 << 20
_READ_BYTES = 1 << 22
_DTYPES = frozenset(map(np.dtype, ["?", "i1", "<i2", "<i4", "<i8", "u1", "<u2", "<u4", "<u8", "<f4", "<f8"]))


def write_archive(file: IO[bytes], header: dict[str, Any], root: Any) -> None:
    """Write ``root`` under the manifest's key "content". Equal objects give equal bytes: members carry no date."""
    arrays: dict[str, np.ndarray] = {}
    manifest = {**header, "content": _encode(root, "", arrays)}
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)


def _encode(value: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        name = f"{place.lstrip('.')}.npy"
        arrays[name] = value
        return {"array": name}
    if hasattr(value, "TAG"):
        value = value.for_saving() if hasattr(value, "for_saving") else value
        names = [field.name for field in dataclasses.fields(value)]
        fields = {name: _encode(getattr(value, name), f"{place}.{name}", arrays) for name in names}
        return {"type": value.TAG, "fields": fields}
    if isinstance(value, tuple):
        return [_encode(item, f"{place}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, np.generic):
        value = value.item()
    return {"float": repr(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _tagged(kind: Any, tag: str) -> Any:
    """The class with this tag, if it is ``kind`` or descends from it."""
    if not isinstance(kind, type):
        return None
    if vars(kind).get("TAG") == tag:
        return kind
    subclasses: list[type] = kind.__subclasses__()
    return next(filter(None, (_tagged(subclass, tag) for subclass in subclasses)), None)


@functools.cache
def _field_types(cls: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(cls)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


class ArchiveReader:
    """An open archive. Read ``manifest`` for the header, then ``tree`` for what ``build`` takes."""

    def __init__(self, archive: zipfile.ZipFile, file_bytes: int) -> None:
        members = archive.infolist()
        packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
        if packed or sum(member.file_size for member in members) > file_bytes:
            raise OddrowError("its members are compressed, or claim more bytes than the file has")
        self._archive = archive
        self._unread = {member.filename: member for member in members}
        if self._take(_MANIFEST).file_size > _MANIFEST_BYTES:
            raise OddrowError(f"its manifest is larger than {_MANIFEST_BYTES >> 20} MB")
        self.manifest = json.loads(archive.read(_MANIFEST))

    def tree(self) -> Any:
        """The content as the manifest has it, with its arrays and floats in place."""
        return self._resolved(self.manifest["content"])

    def _resolved(self, node: Any) -> Any:
        match node:
            case {"type": str(tag), "fields": dict(fields)}:
                return {"type": tag, "fields": {name: self._resolved(value) for name, value in fields.items()}}
            case {"array": str(name)}:
                return self._array(name)
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case list():
                return list(map(self._resolved, node))
        return node

    def _take(self, name: str) -> zipfile.ZipInfo:
        if name not in self._unread:
            raise OddrowError(f"it lacks {name!r}")
        return self._unread.pop(name)

    def _array(self, name: str) -> np.ndarray:
        info = self._take(name)
        with self._archive.open(info) as member:
            np.lib.format.read_magic(member)
            shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
            size = math.prod(shape) * dtype.itemsize
            if fortran_order or dtype not in _DTYPES or size != info.file_size - member.tell():
                raise OddrowError(f"{name!r} is not the plain array that its header announces")
            array = np.empty(shape, dtype)
            buffer = array.reshape(-1).view(np.uint8)
            for start in range(0, size, _READ_BYTES):  # zipfile verifies the CRC with the last piece
                buffer[start : start + _READ_BYTES] = np.frombuffer(member.read(_READ_BYTES), np.uint8)
        return array


def build(node: Any, annotation: Any, place: str = "the content") -> Any:
    """The object that a tree describes, if the annotation allows it."""
    if annotation is Any:  # plain data only; the owner's check() narrows it
        annotation = np.ndarray | str
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    for option in typing.get_args(annotation) if is_union else [annotation]:
        kind, arguments = typing.get_origin(option) or option, typing.get_args(option)
        match node:
            case {"type": str(tag), "fields": dict(fields)} if cls := _tagged(kind, tag):
                return _built_dataclass(cls, fields)
            case list() if kind is tuple:
                item_types = [arguments[0]] * len(node) if arguments[-1] is ... else arguments
                if len(item_types) == len(node):
                    return tuple(build(*pair, place) for pair in zip(node, item_types, strict=True))
            case dict() | list():
                continue
            case int() if not -(2**63) <= node < 2**64:
                continue
            case _ if kind is type(node):
                return node
            case str() | int() if kind is typing.Literal and node in arguments:
                return node
            case int() if kind is float and not is_union:
                return float(node)
            case str() if isinstance(kind, enum.EnumType):
                return kind(node)
    raise OddrowError(f"{place} has the wrong type")


def _built_dataclass(cls: Any, fields: dict[str, Any]) -> Any:
    expected, missing = _field_types(cls), dataclasses.MISSING
    needed = {field.name for field in dataclasses.fields(cls) if field.default is field.default_factory is missing}
    if not needed <= fields.keys() <= expected.keys():
        raise OddrowError(f"{cls.TAG} has the wrong fields")
    built = cls(**{name: build(fields[name], expected[name], f"the {name} of {cls.TAG}") for name in fields})
    if hasattr(built, "check"):
        built.check()
    return built
