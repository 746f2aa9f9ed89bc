import polars as pl
import pytest
from numpy.testing import assert_array_equal

from oddrow.tables.read.csv import blocks
from oddrow.tables.read.opening import open_source, read_table
from tests.tables.samples import as_csv, fitted, notes, payments, saved

FRAME = payments().select("country", "shop", "time", "amount", "items").sort("country", "shop")


def with_sums(rows, label, *columns):
    """The rows in nested groups, as a spreadsheet's subtotal command leaves them."""
    if not columns:
        return rows
    parts = []
    for (name,), group in rows.group_by(columns[0], maintain_order=True):
        sums = group.select(pl.lit(label.format(name)).alias(columns[0]), pl.sum("amount").round(2), pl.sum("items"))
        parts += [with_sums(group, label, *columns[1:]), sums]
    return pl.concat(parts, how="diagonal").select(rows.columns)


@pytest.mark.parametrize(
    ("label", "name"),
    [("{} Total", "table.xlsx"), ("Total for {}", "table.csv"), ("SUBTOTAL", "table.csv"), ("Summe {}", "table.xlsx")],
)
@pytest.mark.parametrize("columns", [["country"], ["country", "shop"]])
def test_subtotals_are_left_out_and_counted(tmp_path, label, columns, name):
    summed = with_sums(FRAME, label, *columns)
    n_subtotals = summed.height - FRAME.height
    grand = FRAME.select(country=pl.lit("Grand Total"), amount=pl.sum("amount").round(2))
    summed = pl.concat([summed, grand], how="diagonal")
    (summed.write_csv if name.endswith(".csv") else summed.write_excel)(tmp_path / name)
    with notes() as heard:
        assert_array_equal(fitted(tmp_path / name)[1], fitted(FRAME)[1])
    assert any(f"skipped {n_subtotals + 1} rows of totals" in note for note in heard)


def test_subtotals_in_a_pivot_table_with_a_decimal_comma_and_a_sum_of_zero(tmp_path):
    text = "shop;day;net;fee\na;1;1,5;0\n;2;1.000,25;0\n;3;2,5;0\na Total;;1.004,25;0,00\nc;4;3;1\n"
    assert read_table(saved(tmp_path, text)).frame["shop"].to_list() == ["a", None, None, "c"]


@pytest.mark.parametrize("block_bytes", [300, 4000])
@pytest.mark.parametrize("columns", [["country"], ["country", "shop"]])
@pytest.mark.parametrize("numbers", [(), ("amount", "items")])
def test_a_file_in_blocks_loses_the_same_rows(tmp_path, monkeypatch, block_bytes, columns, numbers):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    rows = payments(300).select(FRAME.columns).with_columns(pl.col("shop").str.head(3)).sort("country", "shop")
    source = open_source(saved(tmp_path, with_sums(rows, "{} Total", *columns).write_csv()))
    amounts = [batch.frame["amount"].cast(float) for batch in source.batches(numbers)]
    assert len(amounts) > 1 and pl.concat(amounts).equals(rows["amount"])


@pytest.mark.parametrize(
    "row",
    [
        ("Colgate Total", "north", None, 6.5),  # it has words
        ("Colgate Total", None, None, 950.0),  # it is no sum
        ("Colgate Total", "north", 10, 6.5),  # it leaves no gap
        ("Colgate Total", None, None, None),
    ],
)
def test_a_product_called_total_stays(tmp_path, row):
    rows = [("Colgate", "south", 7, 1.5), ("Colgate", "north", 1, 2.0), ("Colgate", "south", 2, 3.0), row]
    frame = pl.DataFrame([*rows, ("Zest", "south", 1, 2.0)], ["product", "shop", "items", "amount"], orient="row")
    assert read_table(saved(tmp_path, as_csv(frame))).n_rows == 5


@pytest.mark.parametrize("block_bytes", [200, 10**6])
def test_rows_that_add_up_by_chance_stay(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    chance, other = "Colgate,A,3.49\nColgate Total,,3.49\n", "Crest,B,2.5\nColgate Total,,3.49\n"
    source = open_source(saved(tmp_path, "product,promo,amount\n" + (chance + 3 * other) * 20))
    assert sum(frame.height for frame in source.frames()) == 160
