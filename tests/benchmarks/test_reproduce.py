"""The page's generator, on small synthetic stand-ins for the public data."""

import gzip
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks import datasets, harness
from benchmarks.reproduce import encoding, forest_size, lof, page, runs
from benchmarks.reproduce.__main__ import main
from benchmarks.reproduce.data import CLAIMS_FILE, CLAIMS_LABEL, CREDIT_CARD_COLUMNS, FULL_FRAUDS, Data
from benchmarks.reproduce.published import TABLE_3

CARD_ROWS = 1200


def stand_in(n_rows, n_columns, shift=6):
    """Gaussian rows, of which every twentieth is labelled and moved out by ``shift``."""
    y = (np.arange(n_rows) % 20 == 0).astype(int)
    return datasets.gaussian(n_rows, n_columns) + shift * y[:, None], y


def as_table(rows, label, names=None):
    return pl.DataFrame(rows[0], schema=names, orient="row").with_columns(pl.Series(label, rows[1]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for part in ("adbench", "tables"):
        (folder / part).mkdir()
    for name in TABLE_3:
        X, y = stand_in(200, 3, shift=0 if name == "shuttle" else 6)
        np.savez(folder / "adbench" / f"{name}.npz", X=X, y=y)
    as_table(stand_in(CARD_ROWS, 30), "Class", CREDIT_CARD_COLUMNS).write_parquet(folder / "creditcard.parquet")
    as_table(stand_in(200, 4), "diagnosis").write_csv(folder / "cancer.csv")
    (folder / "http.csv.gz").write_bytes(gzip.compress(as_table(stand_in(300, 3), "attack").write_csv().encode()))
    claims = as_table(stand_in(200, 2), CLAIMS_LABEL).with_row_index("PolicyNumber")
    claims.with_columns(Make=pl.Series(["a", "b", "c", "a"] * 50)).write_csv(folder / CLAIMS_FILE)
    return folder


@pytest.fixture(scope="module", autouse=True)
def few_repeats():
    with pytest.MonkeyPatch.context() as patch:
        for module, name in (runs, "AUC_SEEDS"), (runs, "FPR_SEEDS"), (forest_size, "SEEDS"), (lof, "SAMPLES"):
            patch.setattr(module, name, 2)
        patch.setattr(forest_size, "SIZES", (10, 100))
        patch.setattr(encoding, "DEMO_ROWS", 500)
        yield


@pytest.fixture(scope="module")
def written(folder, tmp_path_factory):
    docs = tmp_path_factory.mktemp("docs")
    main(["--data", str(folder), "--out", str(docs), "--untimed"])
    return docs / page.NAME


def line_with(text, path):
    return next(line for line in path.read_text("utf-8").splitlines() if text in line)


def test_verdicts_follow_the_data(written):
    assert "| **no** | 10 of 11 sets; not shuttle |" in line_with("The forest's AUC", written)
    assert "| yes |" in line_with("The original forest meets", written)
    assert "| yes |" in line_with("The worked example's", written)
    assert "| not checked |" in line_with("first 500 rows, to within", written)


def test_worked_example_shows_its_steps(written):
    assert line_with("| 4. Local", written).endswith("| 2/3 | 1/2 | 2/3 | 1/3 |")
    assert line_with("| 7. An outlier", written).endswith("| no | yes | no | yes |")


def test_figures_from_a_subset_say_so(written):
    ours = " ".join(written.read_text("utf-8").partition("## Data")[0].split()).replace("published, creditcard", "")
    assert set(re.findall(r"creditcard(\.csv| \w+)", ours)) == {".csv", " subset"}


@pytest.mark.parametrize("is_committed", [False, True])
def test_links_and_pictures_resolve(written, is_committed):
    path = Path(__file__).parents[2] / "benchmarks/reproduce" / page.NAME if is_committed else written
    text = path.read_text("utf-8")
    headings = {title.lower().replace(" ", "-") for title in re.findall(r"^## (.+)", text, re.MULTILINE)}
    assert set(re.findall(r"\]\(#(.+?)\)", text)) <= headings
    shown = {path.parent / name for name in re.findall(r"\]\((images/.+?)\)", text)}
    assert shown == set((path.parent / "images").iterdir())
    assert max(picture.stat().st_size for picture in shown) < 150_000


def test_natural_rate_thins_only_the_frauds(folder):
    _, y = Data(folder).draw("creditcard", None, np.random.default_rng(0), natural=True)
    assert np.sum(y == 0) == CARD_ROWS * 19 // 20
    assert y.sum() == pytest.approx(len(y) * FULL_FRAUDS / datasets.CREDIT_CARD_ROWS, abs=1)


def test_the_full_file_is_preferred_and_settles_the_first_rows(folder, tmp_path, monkeypatch):
    shutil.copy(folder / "creditcard.parquet", tmp_path)
    full = as_table(stand_in(2 * CARD_ROWS, 30), "Class", CREDIT_CARD_COLUMNS)
    full.cast({"Class": pl.String}).write_csv(tmp_path / "creditcard.csv", quote_style="non_numeric")  # as Kaggle's is
    monkeypatch.setattr(datasets, "CREDIT_CARD_ROWS", len(full))
    monkeypatch.setattr(harness, "best_time", lambda job: (0.25, job()))
    data = Data(tmp_path)
    section = lof.samples_section(data, timed=True)
    text = " ".join([data.subset_note(), *section.blocks])
    assert "subset" not in text and "250 ms" in text
    assert "flagging nothing gives 95.0%" in section.claims[-1].evidence


def test_missing_files_are_named_before_any_work(folder, tmp_path, capsys):
    shutil.copytree(folder, tmp_path / "data", ignore=shutil.ignore_patterns("creditcard.*", "pima.npz"))
    with pytest.raises(SystemExit, match="2"):
        main(["--data", str(tmp_path / "data"), "--out", str(tmp_path / "docs")])
    assert "lacks creditcard.csv, adbench/pima.npz;" in capsys.readouterr().err
    assert not (tmp_path / "docs").exists()
