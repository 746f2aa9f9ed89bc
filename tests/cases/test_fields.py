import numpy as np
import polars as pl
import pytest

from oddrow.cases.hints import looks_like_ledger
from oddrow.columns.roles import fit_schema
from oddrow.errors import OddrowError
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions
from tests.cases.ledgers import audited, honest, paid, rows_of, with_rows

TWICE = with_rows(paid(10, 2417.83, "INV-40213"), paid(15, 2417.83, "INV-40213"))


@pytest.mark.parametrize("is_named", [True, False])
def test_the_cells_decide_among_columns_that_could_mislead(is_named):
    amount = pl.col("amount")
    frame = TWICE.sort("date").select(
        line=pl.int_range(pl.len()),
        balance=(5e6 - amount.cum_sum()).round(2),
        tax=(amount / 6).round(2),
        net=(amount / 1.2).round(2),
        status=pl.when(amount > 100).then(pl.lit("open")).otherwise(pl.lit("closed")),
        vendor_code=pl.format("V{}", pl.col("vendor").rank("dense")),
        **{name: name for name in ("buyer", "date", "vendor", "invoice", "amount")},
    )
    names = {name: name if is_named else f"Spalte {chr(65 + place)}" for place, name in enumerate(frame.columns)}
    fields = audited(frame.rename(names)).ledger.fields
    guessed = fields.amount, fields.time, fields.document, *fields.parties
    assert guessed == tuple(names[name] for name in ("amount", "date", "invoice", "vendor", "buyer"))


def test_other_ways_to_write_a_ledger_give_the_same_case():
    amount, date = pl.col("amount"), pl.col("date")
    signed = pl.concat([TWICE, honest(300, 1).with_columns(-amount)])
    for frame in (
        TWICE.with_columns(-amount),
        signed.with_columns(debit=amount.clip(0), credit=(-amount).clip(0)).drop("amount"),
        TWICE.with_columns(date.dt.date(), clock=date.dt.time()),
        TWICE.with_columns(vendor=pl.col("vendor").rank("dense") * 13 + 20_000).rename({"vendor": "LIFNR"}),
        TWICE.with_columns(date.dt.strftime("%d/%m/%Y"), pl.format("£{}", amount).alias("amount")),
    ):
        assert rows_of(frame, "duplicate") == [[1, 2]]


def test_a_unit_price_is_multiplied_by_its_quantity():
    rng = np.random.default_rng(0)
    items = rng.integers(40, size=1500)
    frame = (
        honest()
        .drop("amount")
        .with_columns(
            a=pl.Series([f"P{item}" for item in items]),
            b=np.ceil(rng.lognormal(2, 1, 1500)),
            c=rng.lognormal(2, 1, 40).round(2)[items],
        )
    )
    result = audited(frame)
    assert (result.guesses()["amount"], result.ledger.fields.item) == ("b x c", "a")
    assert result.ledger.total == pytest.approx(100 * frame["b"].dot(frame["c"]))


def test_named_columns_overrule_the_guesses():
    frame = honest().with_columns(fee=pl.col("amount") / 10)
    assert (
        audited(frame, amount="FEE", parties=["buyer"]).guesses().items()
        >= {"amount": "fee", "parties": "buyer"}.items()
    )
    with pytest.raises(OddrowError, match="named for two things"):
        audited(frame, amount="fee", parties=["fee"])
    with pytest.raises(OddrowError, match="no column of amounts"):
        audited(honest().drop("amount"))


def test_only_a_table_with_dates_money_and_parties_looks_like_a_ledger():
    tables = [honest(), honest().drop("date"), honest().drop("amount"), honest().select("date", "amount")]
    schemas = (fit_schema(read_table(table, ReadOptions()))[0] for table in tables)
    assert list(map(looks_like_ledger, schemas)) == [True, False, False, False]


def test_a_column_of_zeros_is_refused():
    with pytest.raises(OddrowError, match="no amount but 0"):
        audited(honest().with_columns(amount=0.0), amount="amount")
