import polars as pl
import pytest

from tests.cases.ledgers import found, honest, paid, rows_of, with_rows

FIRST = paid(10, 2417.83, "INV-40213")


def test_a_payment_made_again_is_one_case_with_a_checkable_sentence():
    (case,) = found(with_rows(FIRST, paid(15, 2417.83, "INV-40213")), "duplicate")
    assert (case["party"], case["amount"], case["rows"]) == ("Ashby Ltd", 2417.83, [1, 2])
    assert case["reason"].startswith(
        "2,417.83 was paid twice, 5 days apart, on 2024-01-11 and 2024-01-16, with invoice"
    )


def test_respelt_names_and_numbers_are_matched():
    numbers = ["inv 40213", "INV-4O213", "0040213", "INV-40213A", "INV-42013", "INV-4013"]
    names = ["ASHBY LIMITED.", "The Ashby Co", "Ashyb Ltd", "Ashby UK", "Another name"]
    copies = [{"invoice": number} for number in numbers] + [{"vendor": name} for name in names]
    rows = []
    for place, copy in enumerate(copies):
        first = paid(10 + place, 2417.83 + place, "INV-40213" if "invoice" in copy else f"B{7001 + 37 * place}")
        rows += [first, first | {"date": paid(50 + place, 1)["date"]} | copy]
    frame = with_rows(*rows, *(paid(day, 1000 + 7.31 * day) for day in range(100, 200)))
    assert rows_of(frame, "duplicate") == [[row, row + 1] for row in range(1, 2 * len(copies), 2)]


def test_without_numbers_the_amount_the_payee_and_the_days_decide():
    frame = with_rows(FIRST, paid(15, 2417.83, vendor="Ashyb Ltd"), paid(10, 913.37), paid(200, 913.37))
    assert rows_of(frame.drop("invoice"), "duplicate") == [[1, 2]]


def test_three_payments_are_one_case_and_two_are_at_stake():
    (case,) = found(with_rows(FIRST, paid(11, 2417.83, "INV-40213"), paid(30, 2417.83, "INV-40213")), "duplicate")
    assert (case["rows"], case["amount"]) == ([1, 2, 3], 4835.66)


@pytest.mark.parametrize("columns", [pl.all(), pl.exclude("invoice")], ids=["numbered", "unnumbered"])
def test_rent_instalments_prices_and_reversed_payments_are_not_listed(columns):
    rent = [paid(30.4 * month, 3100.5, "LEASE 7", "Landlord") for month in range(9)]
    weekly = [paid(7 * week + 2, 480.25, vendor="Cleaners") for week in range(30)]
    instalments = [paid(day, 5120.33, f"A771-{part}", "Roofers") for part, day in enumerate((21, 51))]
    price = [paid(day, 1395.45, vendor="Elmby Ltd") for day in (3, 4, 9, 37, 39, 88, 92, 150)]
    corrected = [FIRST, paid(12, -2417.83), paid(14, 2417.83, "INV-40213")]
    assert not found(with_rows(*rent, *weekly, *instalments, *price, *corrected).select(columns), "duplicate")


def test_one_months_rent_paid_twice_is_listed():
    rent = [paid(30.4 * month, 3100.5, f"R-2024-{month}", "Landlord") for month in range(9)]
    assert rows_of(with_rows(*rent, paid(66, 3100.5, "R-2024-2", "Landlord")), "duplicate") == [[3, 10]]


def test_a_credit_cancels_one_payment_only():
    frame = with_rows(FIRST, paid(11, 2417.83, "INV-40213"), paid(15, 2417.83, "INV-40213"), paid(16, -2417.83))
    assert rows_of(frame, "duplicate") == [[1, 2]]


def test_an_invoice_of_several_lines_is_compared_as_a_whole():
    lines = pl.concat([honest().with_columns(pl.col("amount") * share) for share in (0.5, 0.3, 0.2)])
    twice = [paid(day, amount, "INV-40213") for day in (10, 17) for amount in (1800.11, 617.72)]
    (case,) = found(pl.concat([pl.DataFrame(twice), lines]), "duplicate")
    assert (case["rows"], case["amount"]) == ([1, 2, 3, 4], 2417.83)
