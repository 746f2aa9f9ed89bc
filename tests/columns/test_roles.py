import pickle
import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from oddrow.columns.identity import entity_keys
from oddrow.columns.labels import marked as labels
from oddrow.columns.roles import fit_schema
from oddrow.errors import OddrowError
from oddrow.tables.read.opening import read_table
from tests.tables.samples import fitted, payments, roles, saved

N = 400
RANDOM = np.random.default_rng(0)


def drawn(choices):
    return RANDOM.choice(choices, N)


COLUMNS = {
    "amount_paid": (RANDOM.integers(1, 900, N), "number"),
    "txns_per_user": (RANDOM.integers(1, 90, N), "number"),
    "NumberOfCars": (RANDOM.integers(1, 5, N), "number"),
    "Time": (np.sort(RANDOM.integers(0, 172_000, N)), "number"),
    "reynolds_number": (RANDOM.random(N), "number"),
    "fee": ([f"{x:.2f}" if x > 0.6 else "unknown" for x in RANDOM.random(N)], "number"),
    "created_at": (RANDOM.integers(1.6e9, 1.7e9, N), "time"),
    "date": (20240100 + RANDOM.integers(1, 32, N), "time"),
    "flag": (drawn([0, 1]), "boolean"),
    "Witness": (drawn(["Yes", "no"]), "boolean"),
    "sex": (drawn(["F", "M"]), "category"),
    "MCC CODE": (drawn([5541.0, 5999.0, 742.0]), "category"),
    "RepNumber": (RANDOM.integers(1, 17, N), "category"),
    "branch": (drawn(["007", "120", "315"]), "category"),
    "card": (drawn(["visa", "amex"]), "category"),
    "claims": (drawn(["none", "1", "2 to 4", "more than 4"]), "category"),
    "rooms": (drawn(["1", "2", "3+"]), "category"),
    "sorting": (
        drawn(["20-12-34", "04-29-09", "01-02-03", "40-47-84", "60-83-71", "30-96-26", "77-91-22"]),
        "category",
    ),
    "version": (drawn(["1.2.10", "1.3.11"]), "category"),
    "n": (np.arange(N), "identifier"),
    "Policy": (RANDOM.permutation(N) + 1000, "identifier"),
    "TransactionID": (RANDOM.integers(10**8, 10**9, N), "identifier"),
    "token": ([f"{x:x}z" for x in RANDOM.integers(2**60, size=N)], "identifier"),
    "card_id": (RANDOM.integers(0, 10, N), "entity"),
    "paid with": (drawn(["************6208", "************1154"]), "entity"),
    "instrument": (drawn([4111111111111111, 5500005555555559]), "entity"),
    "contact": (drawn(["a@example.com", "b@example.com"]), "entity"),
    "memo": ([f"called about order {row}" for row in range(N)], "text"),
    "TotalAmount": (np.sort(RANDOM.choice(3 * N, N, replace=False)), "number"),
    "bytes": (RANDOM.integers(10**14, 10**15, N), "number"),
    "logins_per_ip": (RANDOM.integers(1, 300, N), "number"),
    "n_distinct_email": (RANDOM.integers(1, 300, N), "number"),
    "avg_amount_by_category": (RANDOM.integers(5, 5000, N), "number"),
    "count by card id": (RANDOM.integers(1, 300, N), "number"),
    "disposable_email": (drawn([0, 1]), "boolean"),
    "foreign_ip": (np.zeros(N, int), "boolean"),
    "approved_by_user_id": (RANDOM.integers(1, 30, N), "entity"),
    "cost_code": (drawn([4100, 4200, 7300]), "category"),
    "counter": (np.arange(N), "identifier"),
}
TABLE = pl.DataFrame({name: cells for name, (cells, _) in COLUMNS.items()})
EXPECTED = {name: role for name, (_, role) in COLUMNS.items()}


def test_roles_are_the_same_from_a_frame_a_file_and_headers_in_capitals(tmp_path):
    assert roles(TABLE) == EXPECTED
    assert roles(saved(tmp_path, TABLE.write_csv())) == EXPECTED
    assert list(roles(TABLE.rename(str.upper).cast(pl.String)).values()) == list(EXPECTED.values())


def test_a_declared_category_of_numbers_is_a_category():
    assert roles(pl.DataFrame({"floor": [3, 5, 3]}).to_pandas().astype("category")) == {"floor": "category"}


def test_every_guess_can_be_overridden():
    choices = {"N": "number", "amount paid": "category", "sex": "identifier", "card_id": "category"}
    found = roles(TABLE, roles=choices, label="FLAG", ignore=["fee"], entity="branch", time="Time")
    changed = {name: role for name, role in found.items() if role != EXPECTED[name]}
    assert changed == {
        "n": "number", "amount_paid": "category", "sex": "identifier", "card_id": "category",
        "flag": "label", "fee": "ignored", "branch": "identifier",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"label": "flga"}, "no column 'flga'; did you mean 'flag'"),
        ({"roles": {"sex": "number"}}, "column 'sex', row 1: '.' is not a number"),
        ({"time": "sex"}, "is not a time"),
        ({"roles": {"sex": "colour"}}, "'colour' is not a role"),
        ({"ignore": list(COLUMNS)}, "no usable column"),
    ],
)
def test_mistaken_choices(choices, message):
    with pytest.raises(OddrowError, match=message):
        roles(TABLE, **choices)


def test_the_schema_holds_no_identifier_label_or_ignored_value():
    table = TABLE.with_columns(verdict=pl.lit("guilty"), secret=pl.lit("swordfish"))
    stored = pickle.dumps(fit_schema(read_table(table), label="verdict", ignore=["secret"])[0])
    for private in ("guilty", "swordfish", "6208", "41111111", "example.com", "called about", TABLE["token"][0]):
        assert private.encode() not in stored
    assert b"amex" in stored


def test_stacked_files_whose_headers_differ_in_case_are_one_column(tmp_path):
    schema, values = fitted(saved(tmp_path, "Team,n,TEAM\nred,5,\nblue,7,\n,5,Red\n"))
    assert schema.names == ["n", "Team"]
    assert_array_equal(values[:, 1], [0, 1, 0])
    assert schema.record({"n": 1, "TEAM": "blue"})[1] == 1


def test_repeated_headers_are_kept_apart(tmp_path):
    schema, values = fitted(saved(tmp_path, "x,x,X\n1.5,2.5,3.5\n4,5,6\n"))
    assert sorted(values[0]) == [1.5, 2.5, 3.5]
    with pytest.raises(OddrowError, match="lacks 2 columns"):
        schema.values(read_table({"x": [1.0]}))


def test_results_of_an_earlier_scan_are_ignored():
    scanned = payments().with_columns(anomaly_score=0.5, anomaly_p=0.1, is_anomaly=False)
    assert fitted(scanned)[0].names == fitted(payments())[0].names


@pytest.mark.parametrize(
    "cells", [[1, 0, None], ["Yes", "no ", ""], [True, False, None], [1.0, 0.0, np.nan], ["1.0", "0", "NA"]]
)
def test_labels(cells):
    assert_array_equal(labels(read_table({"y": cells}), "Y"), [1, 0, -1])


def test_a_named_positive_label():
    table = read_table({"y": ["Fraud", "ok", "review"]})
    assert_array_equal(labels(table, "y", "fraud"), [1, 0, 0])
    for positive in (None, "frad"):
        with pytest.raises(OddrowError, match="--positive"):
            labels(table, "y", positive)


def test_entity_keys_agree_between_formats(tmp_path):
    path = saved(tmp_path, "who,x\n0042,1\n9007199254740993,2\n,3\n")
    for source in (path, {"who": [42, 9007199254740993, None]}):
        assert entity_keys(read_table(source), "who").to_list() == ["42", "9007199254740993", None]


def test_headers_that_polars_takes_for_patterns(tmp_path):
    path = saved(tmp_path, "*,^a$,b\n" + "".join(f"x,{row}.5,{row % 3}\n" for row in range(30)))
    assert roles(path) == {"column_1": "category", "column_2": "number", "b": "number"}


def test_letters_that_are_not_opposites_are_categories():
    assert roles({"a": list("FN" * 9), "b": list("YN" * 9)}) == {"a": "category", "b": "boolean"}


@pytest.mark.parametrize(
    ("name", "cell", "is_time"),
    [
        ("sort_code", "20-10-{:02}", False),
        ("app_version", "2024.1.{}", False),
        ("account_code", "4000-01-{:02}", False),
        ("date_key", "2024-01-{:02}", True),
        ("index", "2024-01-{:02}", True),
        ("Unnamed: 0", "2024-01-{:02}", True),
        ("opened", "20-10-{:02}", True),
    ],
)
def test_codes_that_look_like_dates_go_by_their_name(name, cell, is_time):
    found = roles({name: [cell.format(1 + row % 20) for row in range(100)], "amount": np.linspace(0, 1, 100)})
    assert (found[name] == "time") == is_time


@pytest.mark.parametrize(("cell", "value"), [("1,000", 1000), ("$25", 25), ("yes", 1), ("maybe", -1), ("", np.nan)])
def test_a_later_number_in_a_column_of_zeros_and_ones_is_read_as_any_other(cell, value):
    schema, _ = fitted({"refunds": [0, 1] * 10})
    values = schema.values(read_table(pl.DataFrame({"refunds": [cell, "0", None]})))
    np.testing.assert_array_equal(values[:, 0], [value, 0, np.nan])
    np.testing.assert_array_equal(schema.record({"refunds": cell}), [value])


def test_the_widest_whole_numbers_raise_no_warning():
    with warnings.catch_warnings(action="error"):
        assert roles({"x": [1e308, -1e308, 0, 1]}) == {"x": "number"}
