import gzip

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from oddrow.columns.roles import fit_schema
from oddrow.columns.sample import sample_rows
from oddrow.errors import OddrowError
from oddrow.tables.read import parquet
from oddrow.tables.read.csv import blocks
from oddrow.tables.read.opening import open_source, read_table
from oddrow.tables.write.output import write_batches
from tests.tables.samples import as_csv, fitted, notes, payments, saved

FRAME = payments(300).sort("time").with_columns(pl.col("shop").replace("big shop", 'big\n"shop"'))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 5000)


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda x: x.encode("cp1252"),
        lambda x: x.encode("utf-16"),
        lambda x: gzip.compress(x.encode()),
        lambda x: gzip.compress(x.encode("utf-16")),
    ],
)
def test_batches_give_the_values_of_the_whole(encode, tmp_path):
    # The first batches hold only days up to 12, so their order of day and month shows only later.
    text = "A title\n" + as_csv(FRAME, time="{:%m/%d/%Y %H:%M}".format) + "\nTotal,,1,,,,\n"
    schema, expected = fitted(FRAME)
    source = open_source(saved(tmp_path, encode(text)))
    with notes() as heard:
        batches = list(source.batches())
        assert_array_equal(np.vstack([schema.values(batch) for batch in batches]), expected)
    assert len(batches) > 5
    assert [batch.first_row for batch in batches[1:]] == list(np.cumsum([batch.n_rows for batch in batches[:-1]]))
    assert sum("totals" in note for note in heard) == 1


def test_a_bad_line_late_in_the_file_is_named(tmp_path):
    lines = ["a,b", *(f"{row}.5,x" for row in range(150_000))]
    lines[140_000] = "1," + lines[140_000]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OddrowError, match="line 140001: 3 fields"):
        patch.setattr(blocks, "BLOCK_BYTES", 50_000)
        list(open_source(saved(tmp_path, "\n".join(lines))).batches())


def test_a_bad_cell_is_named_by_its_row_in_the_file(tmp_path):
    schema, _ = fitted(FRAME)
    path = saved(tmp_path, as_csv(FRAME, amount=lambda x: "12,5,x" if x in FRAME["amount"][250:] else str(x)))
    with pytest.raises(OddrowError, match="column 'amount', row 251: '12,5,x' is not a number"):
        [schema.values(batch) for batch in open_source(path).batches()]


def test_a_folder_or_pattern_of_parquet_files(tmp_path):
    for part in (0, 1):
        (folder := tmp_path / f"part={part}").mkdir()
        FRAME.slice(150 * part, 150)[:, :: 1 - 2 * part].write_parquet(folder / "rows.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path / "*" / "*.parquet").frame.equals(FRAME)
    batches = [batch.frame for batch in open_source(tmp_path).batches()]
    assert len(batches) > 2
    assert pl.concat(batches).equals(FRAME.with_columns(part=pl.int_range(300) // 150))
    FRAME.drop("shop").write_parquet(tmp_path / "other.parquet")
    with pytest.raises(OddrowError, match="has a column"):
        open_source(tmp_path)


def test_a_sample_is_uniform_and_ignores_batch_size(tmp_path, monkeypatch):
    path = saved(tmp_path, "n,x\n" + "".join(f"{row},{row % 9}.5\n" for row in range(5000)))
    sample = sample_rows(open_source(path), 1000, seed=1)
    assert sample.frame["n"].cast(int).to_list() == list(sample.row_numbers)
    assert (abs(np.bincount(sample.row_numbers // 1000) - 200) < 45).all()
    assert fit_schema(sample)[0].names == ["x"]
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 10**6)
    assert sample_rows(open_source(path), 1000, seed=1).frame.equals(sample.frame)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_the_row_estimate_is_near(pack, tmp_path):
    numbers = pl.DataFrame(np.random.default_rng(0).normal(size=(60_000, 4)))
    assert open_source(saved(tmp_path, pack(numbers.write_csv().encode()))).row_estimate() == pytest.approx(
        60_000, rel=0.15
    )


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_writing_in_batches_equals_writing_at_once(name, tmp_path):
    path = saved(tmp_path, as_csv(FRAME, items=lambda x: "007" if x == FRAME["items"][-1] else str(x)))
    write_batches(tmp_path / f"whole-{name}", [(read_table(path), pl.DataFrame({"n": range(300)}))])
    write_batches(tmp_path / name, ((b, pl.DataFrame({"n": b.row_numbers})) for b in open_source(path).batches()))
    written = read_table(tmp_path / name).cells()
    assert written.equals(read_table(tmp_path / f"whole-{name}").cells())
    assert written["items"][-1] == "007"


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_an_interrupt_leaves_the_old_file_alone(name, tmp_path):
    def interrupted():
        yield from [(read_table(FRAME), pl.DataFrame({"n": range(300)}))] * 2
        raise KeyboardInterrupt

    path = saved(tmp_path, "old", name)
    with pytest.raises(KeyboardInterrupt):
        write_batches(path, interrupted())
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.mark.parametrize("group_rows", [10, 700, 10_000])
def test_parquet_is_read_about_once_whatever_its_row_groups(group_rows, tmp_path, monkeypatch):
    frame = payments(2000).with_columns(pl.col("shop").cast(pl.Categorical), list=pl.concat_list("items"))
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=group_rows)
    starts, whole_slice = [], pl.LazyFrame.slice

    def counted(scan, start, length):
        starts.extend([start] * len(scan.collect_schema()))
        return whole_slice(scan, start, length)

    source = open_source(tmp_path / "rows.parquet")
    monkeypatch.setattr(pl.LazyFrame, "slice", counted)
    batches = list(source.frames())
    assert pl.concat(batches).equals(frame) and max(map(len, batches)) < 50
    assert np.bincount(np.array(starts) // group_rows).max() <= parquet.MOST_READINGS * frame.width


@pytest.mark.parametrize(("name", "line_end"), [("out.csv", "\r\n"), ("out.parquet", "\n")])
@pytest.mark.parametrize("late", ["1e3", "", " 5", "NA", "$5", '"1,200.5"', "0012"])
def test_numbers_parsed_while_splitting_change_nothing(name, late, line_end, tmp_path, monkeypatch):
    monkeypatch.setattr("oddrow.tables.read.csv.delimited.HEAD_ROWS", 100)
    frame = FRAME.drop("shop").cast({"amount": pl.String})
    frame[250, "amount"] = "LATE"
    schema, _ = fitted(frame.head(200))
    path = saved(tmp_path, as_csv(frame).replace("LATE", late).replace("\n", line_end))
    source = open_source(path)
    parsed, plain = list(source.batches(schema.plain_numbers(source.origin))), list(open_source(path).batches())
    assert parsed[1].frame["amount"].dtype == pl.Float64 and plain[1].frame["amount"].dtype == pl.String
    for place, batches in enumerate([parsed, plain]):
        values = [pl.DataFrame(schema.values(batch), orient="row") for batch in batches]
        write_batches(tmp_path / f"{place}-{name}", zip(batches, values, strict=True))
    first, second = (read_table(tmp_path / f"{place}-{name}").cells() for place in (0, 1))
    assert first.equals(second)
    for one, other in zip(parsed, plain, strict=True):
        assert one.cells([3, 0, 3]).equals(other.cells([3, 0, 3])) and one.cells([]).equals(other.cells([]))
