"""Columns as exports hold them, under names that say nothing."""

import datetime
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from oddrow.columns.census import BatchCensus
from oddrow.columns.roles import fit_schema
from oddrow.errors import OddrowError
from oddrow.tables.cells import locales
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import Table
from tests.tables.samples import fitted, notes, roles, saved

N = 600
RANDOM = np.random.default_rng(0)
AMOUNTS = np.append(RANDOM.lognormal(5, 1, N - 1).round(2), 999_999)
MOMENTS = [datetime.datetime(2024, 1, 1) + datetime.timedelta(minutes=int(m)) for m in RANDOM.integers(0, 525_000, N)]


def read(cells, name="Spalte"):
    """The values as a table gives them, which each record must give too."""
    schema, values = fitted({name: list(cells)})
    for known in (schema, saved_and_loaded(schema)):
        assert_array_equal(known.values(read_table({name: list(cells)})), values)
        assert_array_equal([known.record({name: cell}) for cell in cells[::7]], values[::7])
    return schema, values[:, 0]


def saved_and_loaded(schema):
    stored = type(schema)(
        tuple(c.for_saving() for c in schema.columns), schema.unused, schema.file_order, schema.n_rows
    )
    stored.check()
    return stored


def role(cells, name="Spalte"):
    return roles({name: list(cells), "other": np.linspace(0, 1, len(cells))})[name]


def german(amount):
    return f"{amount:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "spelling",
    [
        "Rs {:.2f}", "Rs.{:,.2f}/-", "{:.2f} THB", "NGN {:,.2f}", "₦{:,.2f}", "N{:,.2f}", "R {:.2f}", "RM{:.2f}",
        "{:.2f}元", "\u062f.\u0625.\u200f{:.2f}", "{:.2f} \u0440\u0443\u0431.",
        "S/. {:.2f}", "${:.2f} USD", "{:.2f} Dr",
        "Dr {:.2f}", "{:.2f} kg", "{:.2f}ms", "{:.2f} km/h", "{:.2f}°C", "{:.2f} m2", "{:,.2f} sq ft",
        "{:.2f}(已退款3.00)", "{:.2f}*", "BTC {:.2f}",
        "approx. {:.2f}", "{:.2f} per day",
        "${:.2f}/hr", "{:.2f} µg/m³", "{:.2f} USD Dr", "{:012.2f}", "{:+.2f}", "{:.2f}+", "'{:.2f}", " {:.2f} ",
        lambda x: f"{german(x)} €", lambda x: f"{german(x)} Stk.", lambda x: f"{x:,.2f} kr".replace(",", "\xa0"),
        lambda x: f"{x:.2f}".translate(str.maketrans("0123456789.", "".join(map(chr, range(0x660, 0x66A))) + "\u066b")),
    ],
)  # fmt: skip
def test_amounts_are_numbers_however_they_are_written(spelling):
    schema, values = read([(spelling if callable(spelling) else spelling.format)(amount) for amount in AMOUNTS])
    assert schema.names == ["Spalte"]
    assert_array_equal(values, AMOUNTS)


@pytest.mark.parametrize(
    "spelling", ["Rs {}", "Rs{}", "R{}", "Rp {:,}", "{}ms", "{}g", "{} patients", "{:012}", "CHF {}.-", "KSh{}/="]
)
def test_whole_amounts_are_numbers_too(spelling):
    cents = np.rint(AMOUNTS * 100).astype(int)
    assert_array_equal(read(list(map(spelling.format, cents)))[1], cents)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.50 CR", "2.50 DR", "3.50Cr."], [-1.5, 2.5, -3.5]),
        (["1.50 CR", "2.50"], [-1.5, 2.5]),
        (["1.50 DR", "2.50"], [-1.5, 2.5]),
        (["$1.2M", "$350K", "$12"], [1.2e6, 350_000, 12]),
        (["($5.00)", "$(6.00)", "7.00- €", "▲8"], [-5, -6, -7, -8]),
    ],
)
def test_signs_and_scales(cells, expected):
    assert_array_equal(read(cells)[1], expected)


def test_a_few_slips_leave_whole_numbers_a_quantity():
    salaries = [str(int(x)) for x in RANDOM.normal(5200, 900, 60)]
    assert read(["0450", *salaries])[1][0] == 450
    assert_array_equal(np.isinf(read(["45O0", "5l00", "x300", "610O", *salaries])[1]), np.arange(64) < 4)
    assert_array_equal(np.isinf(read(["5 lb", *(f"{cell} kg" for cell in salaries)])[1]), np.arange(61) < 1)


def test_mixed_currencies_are_a_category_beside_the_number():
    schema, values = fitted({"paid": ["$12.50", "¥1,200", "₿0.125", "3 USD", "4.5", None]})
    assert (schema.names, schema.inputs) == (["paid", "paid currency"], ["paid", "paid"])
    assert_array_equal(values[:, 0], [12.5, 1200, 0.125, 3, 4.5, np.nan])
    assert list(map(schema.columns[1].format, values[:, 1])) == ["$", "¥", "₿", "$", "empty", "empty"]
    assert_array_equal(saved_and_loaded(schema).record({"Paid": "JPY 5"}), [5, values[1, 1]])
    assert_array_equal(schema.values(read_table({"paid": [2.5]})), [[2.5, np.nan]])
    assert fitted({"paid": ["€5", "6 EUR", "7"]})[0].names == ["paid"]


@pytest.mark.parametrize(
    ("language", "pattern"),
    [
        ("de", "d. MMMM y 'um' HH:mm 'Uhr'"), ("de", "EE dd.MM.y HH:mm"), ("fr", "EEEE d MMMM y 'à' HH'h'mm"),
        ("fr", "d MMM y HH:mm"), ("es", "d 'de' MMMM 'de' y, H:mm"), ("pt", "EEEE, d 'de' MMMM 'de' y HH:mm"),
        ("it", "dd-MMM-yy HH.mm"), ("nl", "d MMM y HH:mm"), ("ru", "d MMMM y '\u0433'., HH:mm"),
        ("pl", "d MMMM y HH:mm"), ("hr", "d. MMMM y. HH:mm"), ("tr", "d MMMM y HH:mm"), ("hu", "y. MMMM d. HH:mm"),
        ("fi", "d.M.y 'klo' H.mm"),
        ("hi", "d MMMM y, HH:mm"), ("th", "d MMM y HH:mm"), ("ar", "d MMMM y HH:mm"), ("ja", "y年M月d日(E) H:mm"),
        ("ko", "y. M. d. '오후' h:mm"), ("en", "yMMddHHmmss'[-5:EST]'"), ("en", "MM/dd/y h:mm a 'as of 03/07/2024'"),
        ("en", "EEEE, MMMM d, y 'at' h:mm a"), ("en", "ddMMMyy:HH:mm:ss"), ("en", "yMMddHHmmss"),
        ("en", "HH:mm dd/MM/y"), ("en", "y-MM-dd HH:mm:ss'+01:00[Europe/Paris]'"),
    ],
)  # fmt: skip
def test_times_as_each_country_writes_them(language, pattern):
    from babel.dates import format_datetime

    moments = [moment for moment in MOMENTS[:300] if moment.hour > 11 or language != "ko"]
    _, values = read([format_datetime(moment, pattern, locale=language) for moment in moments])
    assert_array_equal(values, [moment.replace(tzinfo=datetime.UTC).timestamp() for moment in moments])


def test_counts_of_days_and_seconds_are_times_under_any_name():
    seconds = np.array(MOMENTS, "datetime64[s]").astype(float)
    assert_allclose(read(seconds / 86_400 + 25_569)[1], seconds, atol=1e-3, rtol=0)
    assert_array_equal(read(seconds.astype(int) * 1000)[1], seconds)
    days = read([0, 20241301, *(int(f"{moment:%Y%m%d}") for moment in MOMENTS)])[1]
    assert_array_equal(days, [np.nan, np.inf, *seconds // 86_400 * 86_400])
    assert read([f"{moment:%b %Y}" for moment in MOMENTS])[0].columns[0].clock == "date"


def test_dates_without_a_year_get_a_note():
    for pattern in ("%m/%d", "%d %b", "%d.%m."):
        with notes() as heard:
            assert role([f"{moment:{pattern}}" for moment in MOMENTS[:30]]) != "number"
        assert "no complete date" in heard[0]


def drawn(values, skew=0):
    weights = RANDOM.permutation(1 / np.arange(1, len(values) + 1) ** skew)
    return RANDOM.choice(values, N, p=weights / weights.sum())


CODES = {
    "a block": drawn(np.arange(100_001, 100_081)),
    "a block, some busier": drawn(np.arange(5001, 5061), skew=0.5),
    "a padded block": [f"{code:010}" for code in drawn(np.arange(100_001, 100_400))],
    "scattered, repeating": drawn(RANDOM.integers(10_000, 99_999, 60), skew=1),
    "a few, repeating": drawn(RANDOM.integers(100_000, 999_999, 8)),
    "of two widths": drawn(RANDOM.integers(1000, 60_000, 90)),
    "accounts": [*RANDOM.integers(100_000, 999_999, N), 9_876_543_210],
    "accounts of any length": (10 ** RANDOM.uniform(7, 10, N)).astype(int),
    "social security": RANDOM.integers(10**7, 9 * 10**8, N),
    "phones": drawn([212, 256, 334, 415, 917]) * 10**7 + RANDOM.integers(2 * 10**6, 10**7, N),
    "phones with a plus": [f"+49{number}" for number in RANDOM.integers(15 * 10**8, 18 * 10**8, N)],
    "phones with spaces": [f"{number:,}".replace(",", " ") for number in RANDOM.integers(6 * 10**8, 7 * 10**8, N)],
    "cards": drawn(RANDOM.integers(4 * 10**15, 6 * 10**15, 9)),
    "documents": [f"{7_700_100 + 7 * row}" if row != 20 else "77PY01" for row in range(24)],
    "invoices and credit notes": [f"{'C' * (row % 40 == 0)}{536_365 + row // 3}" for row in range(N)],
    "postcodes": [f"{code:05}" for code in RANDOM.integers(1000, 99_999, N)],
    "tickets": [f"{'A/5 ' * (row % 4 == 0)}{code}" for row, code in enumerate(RANDOM.integers(700, 400_000, N))],
    "diagnoses": [f"{'V' * (row % 9 == 0)}{code / 10}" for row, code in enumerate(RANDOM.integers(10, 900, N))],
    "lettered": [f"R{code}" for code in RANDOM.integers(1, 900, N)],
    "seats": [f"{row % 30}{'ABCDEF'[row % 6]}" for row in range(N)],
    "addresses": [f"{row} {street}" for row, street in enumerate(drawn([a + b for a in "ABCDEFGH" for b in "aeiouy"]))],
    "priorities": drawn(["1-URGENT", "2-HIGH", "3-MEDIUM", "5-LOW"]),
    "expense accounts": drawn([f"{6000 + 10 * n} {word}" for n, word in enumerate(["Rent", "Fuel", "Tax", "Post"])]),
    "ages": drawn(["new", "more than 7", *(f"{n} years" for n in range(2, 8))]),
    "one street": [f"{number} Main Street" for number in RANDOM.integers(1, 999, N)],
    "systems": drawn(["Android 8.1", "Android 9.0", "Android 10.0"]),
    "one account": np.full(24, 31_926_819),
    "padded phones": [f"0{number}" for number in RANDOM.integers(17 * 10**8, 18 * 10**8, N)],
    "fiscal years": drawn([f"{year}-{year % 100 + 1:02}" for year in range(2005, 2015)]),
}
QUANTITIES = {
    "salaries": RANDOM.normal(52_000, 9000, N).astype(int),
    "even salaries": RANDOM.integers(30_000, 90_000, N),
    "salaries, month after month": drawn(RANDOM.normal(52_000, 9000, 50).astype(int)),
    "near the day count of today": RANDOM.normal(45_500, 300, N).round(2),
    "prices in cents": drawn(RANDOM.integers(10, 999, 40) * 100 + 99, skew=1),
    "house prices": RANDOM.integers(100, 999, N) * 1000,
    "revenues": RANDOM.lognormal(21, 0.6, N).astype(int),
    "pressures": RANDOM.normal(101_325, 300, N).astype(int),
    "years": RANDOM.integers(1990, 2024, N),
    "bytes": RANDOM.lognormal(9, 2, N).astype(int),
    "grouped": [f"{amount:,}" for amount in RANDOM.integers(10**8, 10**9, N)],
}


@pytest.mark.parametrize("kind", CODES)
def test_codes_are_no_numbers(kind):
    assert role(CODES[kind]) in ("category", "entity", "identifier", "text")


@pytest.mark.parametrize("kind", QUANTITIES)
def test_quantities_are_no_codes(kind):
    assert role(QUANTITIES[kind]) == "number"


def test_an_ordinary_table_needs_no_locale_data(monkeypatch):
    for module in ("babel", "price_parser"):
        monkeypatch.setitem(sys.modules, module, None)
    for cached in vars(locales).values():
        getattr(cached, "cache_clear", int)()
    spellings = ["shop {}", "INV-{}", "TXN{:05}", "${}.50", "{}ABC34", "PO-24-{:04}", "{} Jan 2024"]
    assert roles({cell: [cell.format(n) for n in range(1, 30)] for cell in spellings})["{} Jan 2024"] == "time"
    monkeypatch.delitem(sys.modules, "price_parser")
    assert role([f"{n} years" for n in range(1, 30)]) == "number"  # a unit may be a currency, but this is no month


def test_a_name_settles_what_the_cells_leave_open():
    assert [role(np.arange(N) % 12 + 2, name) for name in ("Vendor", "items", "education num")] == [
        "category", "number", "number",
    ]  # fmt: skip
    assert role(QUANTITIES["even salaries"], "Belegnummer") == "identifier"
    assert role(CODES["cards"], "total paid") == role(drawn(CODES["phones"][:90]), "paid to") == "entity"
    assert role(CODES["accounts"], "price") == role(CODES["a block"], "x7") == "number"


def test_a_ledgers_accounts_are_used_and_a_banks_are_not():
    expenses = [f"{6000 + 10 * n} Costs {chr(65 + n % 26)}" for n in range(45)]
    assert role(drawn(expenses), "Account Name") == role(drawn(np.arange(6000, 6200, 10)), "account") == "category"
    assert role(drawn(RANDOM.integers(10**8, 10**9, 5)), "account") == "entity"


@given(
    st.sampled_from(["{:.2f}", "{:,.2f}", "{:%d.%m.%Y}", "{:%Y-%m-%d}", "{:%d %b %Y}"]),
    st.sampled_from(["", "", "Rs ", "ca. ", "~", "€", "approx ", "<"]),
    st.sampled_from(["", "", " kg", " Cr", " per day", " (est)", "?", " net of tax"]),
    st.sampled_from([0, 0.01, 0.1, 0.4]),
    st.sampled_from(["pending", "1O4.2", "see note {}", "x"]),
)
@settings(max_examples=80, deadline=None, derandomize=True)
def test_figures_and_dates_are_read_or_named(core, before, after, share, dirt):
    values = MOMENTS[:100] if "%" in core else AMOUNTS[-100:]
    before, after = ("", after.strip(" ?") and " (est)") if "%" in core else (before, after)
    cells = [dirt.format(n) if n < 100 * share else before + core.format(x) + after for n, x in enumerate(values)]
    try:
        assert role(cells) == ("time" if "%" in core else "number")
    except OddrowError as error:
        row = int(str(error).split("row ")[1].split(":")[0])
        assert f"'{cells[row - 1]}'" in str(error)


def test_the_same_roles_from_a_sample_and_every_kind_of_file(tmp_path):
    n_rows = 30_000
    frame = pl.DataFrame(
        {
            "vendor_id": np.sort(RANDOM.integers(0, 1200, n_rows)),
            "Lieferant": RANDOM.choice(RANDOM.integers(10**5, 10**6, 900), n_rows),
            "Datum": RANDOM.choice([int(f"{moment:%Y%m%d}") for moment in MOMENTS], n_rows),
            "Betrag": [*(f"{amount} kg" for amount in RANDOM.choice(AMOUNTS, n_rows - 1)), "offen"],
            "Rabatt": [*(f"{amount}" for amount in RANDOM.choice(AMOUNTS, n_rows - 1)), "offen"],
        }
    )
    whole = fit_schema(table := read_table(frame))[0]
    assert [role for _, role, _ in whole.summary()] == ["category", "category", "time", "number", "number"]
    sample = Table(frame[::40], table.origin, row_numbers=np.arange(0, n_rows, 40), whole=lambda: iter([frame]))
    sampled = fit_schema(sample, census=BatchCensus().add(table))[0]
    assert sampled.summary() == whole.summary()
    assert_array_equal(sampled.values(table), whole.values(table))
    (small := frame[::40]).write_parquet(tmp_path / "t.parquet")
    small.write_excel(tmp_path / "t.xlsx")
    for source in (saved(tmp_path, small.write_csv()), tmp_path / "t.parquet", tmp_path / "t.xlsx", small.to_pandas()):
        assert roles(source) == roles(small)


@pytest.mark.parametrize("spell", [str, float])
def test_a_card_number_among_amounts_is_unreadable(spell):
    values = read(list(map(spell, [4539148803436467, 5 * 10**15, *AMOUNTS])))[1]
    assert_array_equal(values, [np.inf, 5e15, *AMOUNTS])
    huge = np.random.default_rng(1).lognormal(35, 1, N).round()
    assert_array_equal(read(huge.tolist(), "bytes")[1], huge)


def test_long_accounts_are_keys_under_a_name_that_speaks_of_money():
    random = np.random.default_rng(1)
    assert role(random.integers(2 * 10**7, 4 * 10**7, N), "paid_to") == "identifier"
    assert role(5 * 10**7 + random.integers(-(10**6), 10**6, N).cumsum(), "balance") == "number"


def test_whole_day_counts_are_dates_only_if_they_follow_a_calendar_and_a_note_says_which():
    days = np.random.default_rng(1).integers(45_000, 46_500, 200)
    for cells, expected in (days, "number"), (np.sort(days), "time"), (days[days % 7 > 1], "time"):
        with notes() as heard:
            assert role(cells) == expected
        assert f"has the role {expected}" in heard[0]


def test_figures_in_an_unknown_spelling_get_a_note_and_identifiers_none():
    cents = np.rint(AMOUNTS * 100).astype(int)
    for spell, n_notes in [
        (lambda row, n: f"{n // 10:07}{'{ABCDEFGHI'[n % 10]}", 1),
        (lambda row, n: f"{n % 12}h {n // 12 % 60}m", 1),
        (lambda row, n: f"/Date({1_700_000_000_000 + n})/", 1),
        (lambda row, n: f"INV-{row:05}", 0),
    ]:
        with notes() as heard:
            assert role([spell(*pair) for pair in enumerate(cents)]) != "number"
        assert len(heard) == n_notes


def test_only_a_column_of_years_shows_them_without_a_comma():
    assert read(QUANTITIES["years"])[0].columns[0].format(1935) == "1935"
    assert read(QUANTITIES["bytes"])[0].columns[0].format(1935) == "1,935"


def test_a_record_with_namesakes_and_a_datetime_needs_no_table(monkeypatch):
    moments = [moment.replace(microsecond=7919 * row) for row, moment in enumerate(MOMENTS[:40])]
    frame = pl.DataFrame({"Unit": ["a", None] * 20, "UNIT": [None, "b"] * 20, "at": moments})
    schema, values = fitted(frame)
    monkeypatch.delattr("oddrow.columns.schema.records_table")
    assert_array_equal(list(map(schema.record, frame.to_dicts())), values)
