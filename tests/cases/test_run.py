import itertools

import polars as pl
import pytest

from benchmarks.honest_ledger import honest_ledger
from benchmarks.schemes import Book, plant
from tests.cases.ledgers import audited, honest, paid, with_rows


@pytest.fixture(scope="module")
def planted():
    return plant(Book(honest_ledger(8000), "amount", "posted", "vendor", "buyer", "invoice"), 0)


def test_an_honest_ledger_gives_at_most_five_cases():
    assert len(audited(honest_ledger(20_000)).cases) <= 5


def test_four_in_five_planted_schemes_of_each_kind_are_cases(planted):
    cases = audited(planted.ledger(), limits=[planted.limit]).frame.head(100).to_dicts()
    for kind, schemes in itertools.groupby(sorted(planted.schemes), lambda scheme: scheme[0]):
        rows = [set(case["rows"]) for case in cases if case["kind"] == kind]
        hits = [any(2 * len(one & set(own)) >= len(own) for one in rows) for _, _, own in schemes]
        assert sum(hits) >= 0.8 * len(hits), kind


def test_the_order_of_the_rows_changes_nothing(planted):
    frame = planted.ledger().with_row_index("was", 1)
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    first, second = (audited(one.drop("was")).frame for one in (frame, shuffled))
    assert second.drop("rows").equals(first.drop("rows"))
    assert [sorted(shuffled["was"][rows - 1]) for rows in second["rows"]] == first["rows"].to_list()


def test_of_two_equal_patterns_the_one_with_more_money_comes_first():
    rows = [paid(day, amount, f"A{amount}") for amount in (310.17, 4310.17) for day in (10, 15)]
    cases = audited(with_rows(*rows)).frame
    assert cases["amount"].to_list()[:2] == [4310.17, 310.17]
    assert cases["score"].is_sorted(descending=True)


def test_checks_that_cannot_run_say_why():
    assert audited(honest().select("amount")).not_checked == {
        "duplicate": "there is no date or document number",
        "split": "there is no date",
        "party": "there is no party",
        "calendar": "there is no date",
    }


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.head(1),
        lambda frame: frame.head(7),
        lambda frame: frame.drop("vendor", "buyer"),
        lambda frame: frame.drop("date"),
        lambda frame: frame.with_columns(amount=9.99, vendor=pl.lit("One")),
        lambda frame: frame.with_columns(pl.col("amount") * 1e9),
        lambda frame: frame.with_columns(pl.col("date").first()),
        lambda frame: frame.with_columns(
            pl.when(pl.int_range(pl.len()) % 7 != place).then(name) for place, name in enumerate(frame.columns)
        ),
        lambda frame: pl.concat([frame, frame.with_columns(-pl.col("amount"))]),
    ],
)
def test_thin_and_gappy_ledgers_give_well_formed_cases(change):
    frame = change(with_rows(paid(10, 2417.83, "A77012"), paid(13, 2417.83, "A77012", hour=3)).head(400))
    result = audited(frame, amount="amount", limits=[2500]).to_dict()
    assert result["rows"] == frame.height
    for case in result["cases"]:
        assert case["reason"] and "None" not in case["reason"] and case["amount"] >= 0
        assert 1 <= min(case["rows"]) <= max(case["rows"]) <= frame.height
