import contextlib
import io
import json
import os
import pickle
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oddrow
from oddrow import OddrowError
from tests.detector.samples import METHODS, fitted, payments
from tests.detector.storage.write_samples import RESULTS, samples

FOLDER = samples(1)
every_method = pytest.mark.parametrize("method", METHODS)
# FUZZ_EXAMPLES=5000 makes a long run of the last three tests.
fuzzing = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")), derandomize=True, deadline=None, database=None
)


def members(method):
    with zipfile.ZipFile(FOLDER / f"{method}.oddrow") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write(path, contents):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.oddrow"


@every_method
def test_a_loaded_model_gives_the_same_bits_and_saves_the_same_bytes(method, tmp_path):
    fitted(method).save(tmp_path / "first.oddrow")
    loaded, rows = oddrow.load(tmp_path / "first.oddrow"), payments(200, seed=1)
    assert_frame_equal(loaded.scan(rows), fitted(method).scan(rows), check_exact=True)
    loaded.save(tmp_path / "second.oddrow")
    assert (tmp_path / "first.oddrow").read_bytes() == (tmp_path / "second.oddrow").read_bytes()


@every_method
def test_format_1_files_keep_their_scores(method):
    expected = pl.read_csv(FOLDER / "expected.csv").filter(method=method).drop("method")
    result = oddrow.load(FOLDER / f"{method}.oddrow").scan(FOLDER / "rows.csv")
    assert_frame_equal(result.select(expected.columns), expected, rel_tol=1e-5)
    blamed = oddrow.load(FOLDER / f"{method}.oddrow").scan(FOLDER / "rows.csv", rate=1)["top_column"]
    assert blamed.to_list() == pl.read_csv(FOLDER / "top_columns.csv")[method].to_list()


@pytest.mark.filterwarnings("ignore::oddrow.DriftWarning")
@pytest.mark.parametrize("name", [*METHODS, "taught"])
def test_format_2_files_keep_their_results(name):
    expected = pl.read_csv(samples(2) / "expected.csv").filter(model=name).drop("model")
    result = oddrow.load(samples(2) / f"{name}.oddrow").scan(samples(2) / "rows.csv")
    assert_frame_equal(result.select(RESULTS), expected, rel_tol=1e-5)


@pytest.mark.filterwarnings("ignore::oddrow.DriftWarning")
@pytest.mark.parametrize("file", sorted(FOLDER.parent.glob("format_*/*.oddrow")))
def test_tuning_a_constant_leaves_a_saved_model_alone(file, monkeypatch):
    def scores():
        return oddrow.load(file).anomaly_score(file.with_name("rows.csv"))

    before, tuned = scores(), 0
    for name, module in list(sys.modules.items()):
        is_scoring = name.startswith(("oddrow.methods", "oddrow.columns.history", "oddrow.detector.calibration"))
        if is_scoring and not name.endswith("rules.compiled"):  # whose constants only lay out a kernel's arrays
            for constant, value in list(vars(module).items()):
                if re.fullmatch("_[A-Z_]+", constant) and type(value) in (int, float) and value > 0:
                    monkeypatch.setattr(module, constant, value * 2)
                    tuned += 1
    assert tuned
    np.testing.assert_array_equal(scores(), before)


def test_no_two_stored_classes_share_a_tag():
    tags = re.findall(
        r'^    TAG = "(.*)"', "".join(map(Path.read_text, Path(oddrow.__file__).parent.rglob("*.py"))), re.M
    )
    assert len(tags) == len(set(tags)) > 20


@pytest.mark.parametrize("method", ["auto", "forest", "lof"])
def test_the_file_holds_no_identifier_or_ignored_value(method, path):
    table = payments().with_columns(
        id=pl.format("ref-{}", "id"),
        card=pl.format("card-{}", pl.int_range(pl.len()) % 40),
        time=pl.datetime(2025, 1, 1) + pl.duration(hours=pl.int_range(pl.len())),
        fraud=pl.when(pl.col("fraud") == 1).then(pl.lit("stolen")).otherwise(pl.lit("genuine")),
        clerk=pl.lit("Private Name"),
    )
    options = {"label": "fraud", "positive": "stolen", "ignore": "clerk", "entity": "card", "time": "time"}
    oddrow.Detector(method, **options).fit(table).save(path)
    data = path.read_bytes().lower()
    assert b"amount" in data
    assert not [text for text in ("bakery", "card-", "genuine", "private", "ref-") if text.encode() in data]


def test_a_newer_format_asks_for_an_upgrade(path):
    manifest = json.loads(members("forest")["manifest.json"]) | {"format": 3, "content": None}
    with pytest.raises(OddrowError, match=r"format 3.*upgrade"):
        oddrow.load(write(path, {"manifest.json": json.dumps(manifest)}))


@pytest.mark.parametrize("data", [b"", b"a,b\n1,2\n", pickle.dumps([1]), b"PK\x05\x06" + bytes(18)])
def test_other_files_are_refused(path, data):
    path.write_bytes(data)
    with pytest.raises(OddrowError, match="not an oddrow model"):
        oddrow.load(path)


def test_a_model_is_never_saved_over_its_training_file(tmp_path):
    payments().write_csv(table := tmp_path / "table.csv")
    with pytest.raises(OddrowError, match="input"):
        oddrow.Detector("forest").fit(table).save(table)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OddrowError, match=r"nowhere\.oddrow: No such file"):
        oddrow.load(tmp_path / "nowhere.oddrow")


@fuzzing
@given(st.sampled_from(METHODS), st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_corrupted_file_is_refused_or_unharmed(path, method, where, flip):
    oddrow.load(FOLDER / f"{method}.oddrow").save(path)
    original = path.read_bytes()
    at = int(where * len(original))
    path.write_bytes(original[:at] + (bytes([original[at] ^ flip]) + original[at + 1 :] if flip else b""))
    with contextlib.suppress(OddrowError):
        oddrow.load(path).save(path)
        assert path.read_bytes() == original


def use_if_it_loads(path):
    """A forged file can describe a different model. It must load and work, or be refused, and never crash."""
    with contextlib.suppress(OddrowError), np.errstate(all="ignore"):
        assert len(oddrow.load(path).scan(FOLDER / "rows.csv", threshold=-1)) == 24


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


ODD_VALUES = [None, True, -1, 0, 1, 7, 2**31, 2**63, -0.5, 1e300, {"float": "nan"}, "", "time", "category", [], [0], {}]


@pytest.mark.filterwarnings("ignore")
@fuzzing
@given(st.sampled_from(METHODS), st.integers(0, 10**6), st.sampled_from([*ODD_VALUES, "delete"]))
def test_a_forged_manifest_never_crashes(path, method, choice, value):
    contents = members(method)
    manifest = json.loads(contents["manifest.json"])
    everywhere = list(places(manifest))
    node, key = everywhere[choice % len(everywhere)]
    if value == "delete":
        del node[key]
    else:
        node[key] = value
    use_if_it_loads(write(path, contents | {"manifest.json": json.dumps(manifest)}))


def with_cell(value):
    def forge(array, choice):
        if array.size:
            array.flat[choice % array.size] = np.array(value).astype(array.dtype)
        return array

    return forge


FORGERIES = [
    *map(with_cell, [-1, 0, 1, 200, 2**31 - 1, -(2**40), np.nan, np.inf, 1e308]),
    lambda array, _: array[1:],
    lambda array, _: array[:0],
    lambda array, _: array[..., 1:],
    lambda array, _: np.concatenate([array, array]),
    lambda array, _: array[None],
    lambda array, _: array.ravel(),
    lambda array, _: array.astype(np.int8),
    lambda array, _: array.astype(np.float32),
]


@pytest.mark.filterwarnings("ignore")
@fuzzing
@given(st.sampled_from(METHODS), st.integers(0, 10**6), st.sampled_from(FORGERIES))
def test_a_forged_array_never_crashes(path, method, choice, forge):
    contents, forged = members(method), io.BytesIO()
    names = [name for name in contents if name.endswith(".npy")]
    name = names[choice % len(names)]
    np.save(forged, np.ascontiguousarray(forge(np.load(io.BytesIO(contents[name])), choice // len(names))))
    use_if_it_loads(write(path, contents | {name: forged.getvalue()}))
