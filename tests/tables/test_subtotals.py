import polars as pl
import pytest
from numpy.testing import assert_array_equal

from oddrow.tables.reading import read_table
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


@pytest.mark.parametrize("label", ["{} Total", "Total for {}", "SUBTOTAL {}"])
@pytest.mark.parametrize("columns", [["country"], ["country", "shop"]])
@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_subtotals_are_left_out_and_counted(tmp_path, label, columns, name):
    summed = with_sums(FRAME, label, *columns)
    n_subtotals = summed.height - FRAME.height
    summed = pl.concat([summed, pl.DataFrame({"country": "Grand Total", "amount": 5.0})], how="diagonal")
    (summed.write_csv if name.endswith(".csv") else summed.write_excel)(tmp_path / name)
    with notes() as heard:
        assert_array_equal(fitted(tmp_path / name)[1], fitted(FRAME)[1])
    assert heard[0].endswith(f"skipped {n_subtotals} subtotals")


def test_subtotals_with_a_decimal_comma_and_a_sum_of_zero(tmp_path):
    text = "shop;day;net;fee\na;1;1,5;0\nb;2;1.000,25;0\nb;3;2,5;0\nb Total;;1.002,75;0,00\nc;4;3;1\n"
    assert read_table(saved(tmp_path, text)).frame["shop"].to_list() == ["a", "b", "b", "c"]


@pytest.mark.parametrize(
    "row",
    [
        ("Colgate Total", "north", None, 5.0),  # it has words
        ("Colgate Total", None, None, 4.0),  # it is no sum
        ("Colgate Total", "north", 3, 5.0),  # it leaves no gap
        ("Crest Total", None, None, 5.0),  # it is not of the rows above
        ("Colgate Total", None, None, None),
    ],
)
def test_a_product_called_total_stays(tmp_path, row):
    rows = [("Aim", "south", 7, 1.5), ("Colgate", "north", 1, 2.0), ("Colgate", "south", 2, 3.0), row]
    frame = pl.DataFrame([*rows, ("Zest", "south", 1, 2.0)], ["product", "shop", "items", "amount"], orient="row")
    assert read_table(saved(tmp_path, as_csv(frame))).n_rows == 5
