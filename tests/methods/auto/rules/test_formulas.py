import numpy as np
import pytest

from oddrow.methods.auto.rules.scorers import Formula
from tests.methods.auto.rules.matrices import amounts, fitted, flagged


def calculations(n_rows):
    random = np.random.default_rng(n_rows)
    a, b, c, price = (amounts(random, n_rows, mean) for mean in (4, 3, 2, 3))
    qty, code = np.ceil(random.lognormal(1, 1, n_rows)), random.integers(3, size=n_rows)
    off, rate = random.choice([0, 5, 12.5], n_rows), np.array([0, 0.07, 0.19])[code]
    rebate = np.where(random.random(n_rows) < 0.4, c / 10, np.nan).round(2)
    months = {f"month{month}": amounts(random, n_rows) for month in range(12)}
    return {
        "sum": ({"a": a, "b": b}, a + b),
        "difference": ({"a": a, "b": b, "c": c}, a + b - c),
        "twelve terms": (months, sum(months.values())),
        "product": ({"qty": qty * random.choice([1, -1], n_rows, p=[0.9, 0.1]), "price": price}, None),
        "percent off": ({"qty": qty, "price": price, "off": off}, qty * price * (1 - off / 100)),
        "blank is none": ({"qty": qty, "price": price, "rebate": rebate}, qty * price - np.nan_to_num(rebate)),
        "one rate": ({"a": a}, a / 6),
        "rates without a code": ({"a": a}, a * rate),
        "rates by code": ({"a": a, "code_": code}, a * rate),
        "rate and fee": ({"a": a}, 0.029 * a + 0.3),
        "float32": ({"a": (100 * a).astype("f4"), "b": b.astype("f4")}, 100 * a + b),
        "among noise": ({"a": a, "b": b} | {f"x{n}": amounts(random, n_rows) for n in range(60)}, a + b),
    }


@pytest.mark.parametrize("n_rows", [48, 2000])
@pytest.mark.parametrize("name", calculations(10))
def test_the_one_wrong_result_alone_is_flagged(name, n_rows):
    columns, result = calculations(n_rows)[name]
    result = (columns["qty"] * columns["price"] if result is None else result).round(2)
    wrong = int(np.argsort(result)[n_rows * 3 // 4])
    result[wrong] = (1.15 * result[wrong]).round(2)
    assert flagged(columns | {"result": result}) == [wrong]


def test_a_rate_of_another_code_is_wrong_and_a_rare_code_has_its_own():
    random = np.random.default_rng(0)
    net, code = amounts(random, 3000), random.choice(3, 3000, p=[0.6, 0.39, 0.01])
    tax = (net * np.array([0.2, 0.1, 0.05])[code]).round(2)
    wrong = int(np.argmax(code == 0))
    tax[wrong] = round(net[wrong] * 0.1, 2)
    assert flagged({"net": net, "tax": tax, "code_": code}) == [wrong]


def test_a_currency_is_exempt_but_one_vendor_in_many_is_not():
    random = np.random.default_rng(0)
    billed, group = amounts(random, 3000), random.integers(100, size=3000)
    charged = np.where(group == 0, billed * random.uniform(1.1, 1.4, 3000), billed).round(2)
    assert flagged({"billed": billed, "charged": charged, "currency_": group == 0}) == []
    assert flagged({"billed": billed, "charged": charged, "vendor_": group}) == np.flatnonzero(group == 0).tolist()


@pytest.mark.parametrize("share", [0.03, 0.08])
@pytest.mark.parametrize("is_listed", [False, True])
def test_ordinary_discounts_are_no_breaks_and_hide_none(share, is_listed):
    random = np.random.default_rng(0)
    qty, price = np.ceil(random.lognormal(1, 1, 4000)), amounts(random, 4000)
    off = random.choice([0.05, 0.1, 0.15, 0.25], 4000) * (random.random(4000) < share)
    total = (qty * price * (1 - off)).round(2)
    total[7] = round(total[7] / 10, 2)
    assert flagged({"qty": qty, "price": price, "total": total} | ({"off": off} if is_listed else {})) == [7]


def test_many_mistakes_that_go_both_ways_are_all_flagged():
    random = np.random.default_rng(0)
    net, tax = amounts(random, 1000, 4), amounts(random, 1000, 2)
    gross = net + tax
    gross[:70] *= random.choice([-1, 1], 70) * random.uniform(0.05, 0.4, 70) + 1
    assert flagged({"net": net, "tax": tax, "gross": gross.round(2)}) == list(range(70))


def test_a_measured_rate_allows_for_its_doubt_in_a_huge_row():
    amount = amounts(np.random.default_rng(0), 3000)
    amount[-1] = 900_000
    assert flagged({"amount": amount, "tax": (amount / 6).round(2)}, sample_rows=200) == []


def test_one_fact_is_one_rule_and_leaves_the_inputs_to_be_judged():
    columns, net = calculations(500)["percent off"]
    tax = (net.round(2) * 0.2).round(2)
    rules, _ = fitted(columns | {"net": net.round(2), "tax": tax, "gross": net.round(2) + tax})
    assert all(isinstance(rule, Formula) for rule in rules)
    assert sorted(rule.repeats for rule in rules) == [3, 4, 5]


def test_close_whole_numbers_are_no_formula():
    random = np.random.default_rng(0)
    pixels = (random.normal(80, 12, (3000, 1)) + random.normal(0, 0.9, (3000, 6))).round()
    assert not any(isinstance(rule, Formula) for rule in fitted(dict(zip("abcdef", pixels.T, strict=True)))[0])
