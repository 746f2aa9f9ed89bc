"""The same payment made twice.

Entries are sorted several ways, and each is compared only with its neighbour, so nothing is quadratic. A pair is listed
if coincidence and the payee's habits do not explain it. It ranks by how seldom this ledger has pairs of its sort.
"""

from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.case import CannotCheckError, Case, date, listed, money
from oddrow.cases.chance import beyond_chance
from oddrow.cases.ledger import MONTH, PAYEE, Ledger
from oddrow.cases.spelling import number_key, similar_names, similar_numbers
from oddrow.text.plurals import counted

_UNNUMBERED_DAYS = 45  # the longest gap without a document number to go by: a reminder comes within a month or so
_RENUMBERED_DAYS = 21  # the same for two different numbers, which more likely are two invoices
_RENUMBERED = 0.2  # the weight of such a pair, since a clerk who pays twice seldom makes up a number
_OFTEN = 4  # an amount paid to one payee this many times is its price
_HABIT = 0.2  # a payee with this share of its payments in such pairs bills that way
_PRIOR_PAYMENTS = 20  # a payee's own rate counts as much as the ledger's once it has this many payments
_SORT: list[str | pl.Expr] = ["names", "numbers", "same_buyer", pl.col("gap") == 0]
_HABITUAL = (pl.col("others") - 1).clip(0)  # of a payee's other such pairs, one may be a second mistake


def find(ledger: Ledger) -> list[Case]:
    if not (ledger.fields.time or ledger.fields.document):
        raise CannotCheckError("there is no date or document number")
    if not (ledger.fields.parties or ledger.fields.document):
        raise CannotCheckError("there is no party or document number")
    entries = _entries(ledger)
    pairs = _weighed(_plausible(_described(_neighbours(entries, ledger), entries)))
    weight = pl.col("cents") / ledger.total * pl.when(pl.col("numbers") == "other").then(_RENUMBERED).otherwise(1)
    pairs = _rated(beyond_chance(pairs, weight)).sort("day", "place", "place_1")
    groups: dict[int, list[dict[str, Any]]] = {}
    roots: dict[int, int] = {}
    for pair in pairs.iter_rows(named=True):
        if pair["place"] not in roots:
            roots[pair["place"]] = root = roots.get(pair["place_1"], pair["place_1"])
            groups.setdefault(root, []).append(pair)
    return [_case(ledger, group) for group in groups.values()]


def _entries(ledger: Ledger) -> pl.DataFrame:
    """The payments, and any large line of an invoice, with what is known of each one's amount and payee."""
    entries = ledger.payments.with_columns(row=pl.lit(None, pl.UInt32), item=pl.lit(None, pl.UInt64))
    if ledger.has_lines:
        lines = ledger.lines.filter(pl.len().over("id") > 1, pl.col("cents") >= ledger.size(0.5))
        lines = lines.join(ledger.payments.drop("cents"), on="id", maintain_order="left")
        entries = pl.concat([entries, lines.select(entries.columns)]).sort("id", maintain_order=True)
    cents = pl.col("cents")
    steps = [pl.when(cents % step == 0).then(step) for step in (100_000, 10_000, 1000, 500, 100)]
    entries = entries.with_columns(
        payee=pl.col(PAYEE).cast(pl.Int64).fill_null(-1),
        day=pl.col("day") if ledger.fields.time else pl.lit(0, pl.Int32),
        buyer=pl.col("party1") if len(ledger.parties) > 1 else pl.lit(None, pl.UInt32),
        step=pl.coalesce(*steps, 1),
        band=(cents.log10() * 2).floor().cast(pl.Int8),
    )
    entries = entries.drop_nulls("day").with_columns(
        n_payee=pl.len().over("payee").cast(pl.Int64),
        n_band=pl.len().over("payee", "band").cast(pl.Int64),
        n_as_round=pl.len().over("payee", "step").cast(pl.Int64),
        n_anywhere=pl.len().over("cents").cast(pl.Int64),
        spread=cents.log().std().over("payee").round(6),
        turn=pl.int_range(pl.len()).over("payee"),
        buyer_turn=pl.int_range(pl.len()).over("payee", "buyer"),
    )
    entries = entries.with_columns(n_entries=pl.len()).filter(pl.col("n_anywhere") > 1)
    n_amount = pl.len().over("payee", "cents").cast(pl.Int64) if ledger.has_lines else pl.col("times")
    entries = entries.with_columns(n_amount=n_amount, number=number_key(pl.col("document")).replace("", None))
    return entries.with_row_index("place").with_columns(n_number=pl.len().over("number").cast(pl.Int64))


def _neighbours(entries: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """Pairs with equal amounts that follow each other under one payee, one number, or payees of like names.

    ``place_1`` is the earlier, and ``names`` says whether their payees are the same, similar or other.
    """
    entries = entries.select(
        "place", "cents", "day", "second", "payee", "buyer", "number", "^n_(amount|anywhere|number)$"
    )

    def following(rows: pl.DataFrame, *keys: str | pl.Series) -> pl.DataFrame:
        rows = rows.select("place", "day", "second", "payee", block=pl.struct("cents", *keys).hash())
        rows = rows.filter(pl.col("block").is_duplicated()).sort("block", "day", "second", "place")
        rows = rows.with_columns(pl.col("place", "day", "payee", "block").shift().name.suffix("_1"))
        return rows.filter(pl.col("block") == pl.col("block_1"))

    rare = entries.filter(pl.col("n_amount") < _OFTEN)
    repeated, numbered = (
        rare.filter(pl.col("n_amount") > 1),
        entries.filter(pl.col("n_number") > 1).drop_nulls("number"),
    )
    found = [following(repeated, "payee"), following(repeated, "payee", "buyer"), following(numbered, "number")]
    keys = ledger.parties[0]["key"] if ledger.parties else pl.Series(dtype=pl.String)
    is_named, is_other = pl.min_horizontal("payee", "payee_1") >= 0, pl.col("payee") != pl.col("payee_1")
    if keys.str.contains(r"\pL{3}").any():
        # A slip or an added word leaves one end of a name as it was. A small and common amount would not pass anyway.
        is_telling = (pl.col("n_anywhere") < _OFTEN) | (pl.col("cents") >= ledger.size(0.9))
        rare = rare.filter(pl.col("payee") >= 0, is_telling)
        for start in (0, -2):
            pairs = following(rare, keys.str.slice(start, 2).hash()[rare["payee"]].alias("end"))
            found.append(pairs.filter(is_other, pl.col("day") - pl.col("day_1") <= _UNNUMBERED_DAYS))
    pairs = pl.concat(found).select("place", "place_1", "payee", "payee_1").unique()
    others = pairs.filter(is_other, is_named).select("payee", "payee_1").unique()
    others = others.with_columns(similar=similar_names(keys[others["payee"]], keys[others["payee_1"]]))
    pairs = pairs.join(others, on=["payee", "payee_1"], how="left")
    names = pl.when(~is_other).then(pl.lit("same")).when("similar").then(pl.lit("similar")).otherwise(pl.lit("other"))
    return pairs.select("place", "place_1", names=names)


def _described(pairs: pl.DataFrame, entries: pl.DataFrame) -> pl.DataFrame:
    """Both entries of each pair, its gap, and whether its numbers are the same, similar, other or none."""
    copies = entries.filter(pl.col("n_number") > 1).select("place", n_copies=pl.len().over("payee", "cents", "number"))
    earlier = entries[pairs["place_1"]].select(pl.all().name.suffix("_1"))
    pairs = pl.concat([pairs.select("names"), entries[pairs["place"]], earlier], how="horizontal")
    same_number = pl.col("number") == pl.col("number_1")
    pairs = pairs.filter((pl.col("names") != "other") | same_number).join(copies, on="place", how="left")
    pairs = pairs.with_columns(
        pl.col("n_copies").fill_null(1),
        gap=pl.col("day") - pl.col("day_1"),
        same_buyer=pl.col("buyer").eq_missing(pl.col("buyer_1")),
    )
    numbers = (
        pl.when(pl.col("number").is_null() | pl.col("number_1").is_null())
        .then(pl.lit("none"))
        .when(same_number)
        .then(pl.lit("same"))
        .when(similar_numbers(pairs["document"], pairs["document_1"]))
        .then(pl.lit("similar"))
        .otherwise(pl.lit("other"))
    )
    return pairs.with_columns(numbers=numbers)


def _plausible(pairs: pl.DataFrame) -> pl.DataFrame:
    """Leave out rent, subscriptions, instalments, prices, and the lines of one invoice."""
    gap, numbers = pl.col("gap"), pl.col("numbers")
    is_rare = (pl.max_horizontal("n_amount", "n_amount_1") < _OFTEN) & ~pl.col("routine") & ~pl.col("routine_1")
    is_known = pl.col(PAYEE).is_not_null() & ~gap.is_between(*MONTH)
    # Rent can be paid twice too, but a number that comes back month after month is the contract's.
    is_invoice = (pl.col("n_copies") < _OFTEN) & ~(pl.col("routine") & (pl.col("n_copies") == pl.col("n_amount")))
    is_telling = (pl.col("number").str.len_chars() >= 4) & (pl.col("n_number") == 2) & (gap <= _UNNUMBERED_DAYS)
    plausible = (
        pl.when(pl.col("names") == "other")
        .then(is_telling & is_rare)
        .when(numbers == "same")
        .then(is_invoice)
        .when(numbers == "similar")
        .then(is_rare)
        .otherwise(
            is_rare & is_known & (gap <= pl.when(numbers == "none").then(_UNNUMBERED_DAYS).otherwise(_RENUMBERED_DAYS))
        )
    )
    two_lines = pl.col("row").is_not_null() & pl.col("row_1").is_not_null()
    one_line_twice = (numbers == "same") & (pl.col("item") == pl.col("item_1"))
    within_itself = (pl.col("id") == pl.col("id_1")) & ~two_lines
    return pairs.filter(plausible, ~two_lines | one_line_twice, ~within_itself)


def _weighed(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add ``chance``, that of an honest pair as alike as this one."""
    n_entries, n_payee, gap = pl.col("n_entries"), pl.col("n_payee"), pl.col("gap")
    pairs = pairs.with_columns(
        others=pl.col("cents").n_unique().over("payee", "band", *_SORT).cast(pl.Int64) - 1,
        n_linked=pl.col("place").n_unique().over("payee", "cents").cast(pl.Int64) + 1,
        monthly=(gap.is_between(*MONTH).sum().over("numbers") - 1) / 4,
        daily=(gap.is_between(1, MONTH[0] - 1).sum().over("numbers") + 1) / (MONTH[0] - 1),
    )
    # Where such pairs gather at a gap of one month, the ledger pays instalments under one number.
    pairs = pairs.filter(~gap.is_between(*MONTH) | (pl.col("monthly") < 4 * pl.col("daily")))
    pairs = pairs.filter((pl.col("others") < 2) | (pl.col("others") < _HABIT * pl.col("n_band")))

    # The chance that one more amount from this payee equals this one: by its roundness, or by its being a price.
    width = pl.when(n_payee > 4).then(2.5 * pl.col("spread")).otherwise(1).clip(0.02, 2.5)
    as_round = (pl.col("n_as_round") - 1).clip(0.5) / n_payee
    fresh = as_round * pl.col("step") / pl.col("cents") / width
    price = (pl.col("n_amount") - pl.col("n_linked")).clip(0) / n_payee
    price += (pl.col("n_anywhere") - pl.col("n_linked")).clip(0) / n_entries
    of_buyer, of_payee = (pl.col(turn) - pl.col(f"{turn}_1") for turn in ("buyer_turn", "turn"))
    between = pl.when("same_buyer").then(of_buyer).otherwise(of_payee)
    tries = pl.when(pl.col("names") == "same").then(between).otherwise(1).clip(1)
    habit = _HABITUAL / pl.col("n_band")
    same_amount = (tries * (fresh + price) + habit).clip(0, 1)
    # One payee seldom gives two invoices one number. A hundred-to-one against is cautious, and so is the tenfold more
    # for numbers that only look alike.
    reuse = (pl.col("n_number") - pl.col("n_copies")).clip(0) / n_entries + 0.01 / n_payee
    same_number = pl.col("numbers").replace_strict({"same": 1, "similar": 10}, default=None) * reuse
    return pairs.with_columns(chance=same_amount * same_number.fill_null(1).clip(0, 1))


def _rated(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add ``rate``: how often the ledger has such a pair, or the payee if that is more often."""
    # A pair is counted with all that are as telling. Like numbers tell more, and so does a gap: on one day, equal
    # amounts are often two rooms in a hotel.
    is_numbered, is_apart = pl.col("numbers").is_in(["same", "similar"]), pl.col("gap") > 0
    usual = (
        pl.when(is_numbered)
        .then(pl.when(is_apart).then((is_numbered & is_apart).sum()).otherwise(is_numbered.sum()))
        .otherwise(pl.when(is_apart).then(is_apart.sum()).otherwise(pl.len()))
    ) / pl.col("n_entries")
    own = (_HABITUAL + _PRIOR_PAYMENTS * usual) / (pl.col("n_band") + _PRIOR_PAYMENTS)
    return pairs.with_columns(rate=pl.max_horizontal(own, usual) + pl.col("chance"))


def _case(ledger: Ledger, pairs: list[dict[str, Any]]) -> Case:
    first = pairs[0]
    members = [{key: first[f"{key}_1"] for key in ("id", "row", "day", "name", "document", "payee")}, *pairs]
    rows = [ledger.rows([one["id"]]) if one["row"] is None else [one["row"]] for one in members]
    days, names, numbers = (list(dict.fromkeys(one[key] for one in members)) for key in ("day", "name", "document"))
    times = "twice" if len(members) == 2 else f"{len(members)} times"
    reason = f"{money(first['cents'])} {'appears' if ledger.has_lines else 'was paid'} {times}"
    if ledger.fields.time and len(days) == 1:
        reason += f" on {date(days[0])}"
    elif ledger.fields.time:
        apart = f", {counted(days[1] - days[0], 'day')} apart" if len(members) == 2 else ""
        reason += f"{apart}, on {_some(list(map(date, days)))}"
    if numbers := [number for number in numbers if number]:
        reason += f", {'with' if len(numbers) == 1 else 'as'} {ledger.fields.document} {_some(numbers)}"
    if len(names := [name for name in names if name]) > 1:
        reason += f", under {ledger.fields.parties[0]} {_some(names)}"
    if first["n_payee"] >= 5 and first["n_amount"] == len(members):
        reason += f"; none of its other {counted(first['n_payee'] - len(members), ledger.noun)} has that amount"
    payee = members[0]["payee"]
    return Case(
        np.unique(np.concatenate(rows)),
        first["cents"] * len(pairs) / 100,
        min(pair["rate"] for pair in pairs),
        reason,
        f"{first['cents']} {days[0]} {members[0]['document'] or ''}",
        (0, payee) if payee >= 0 else None,
    )


def _some(words: list[str]) -> str:
    return listed(words if len(words) <= 4 else [*words[:3], f"{len(words) - 3} more"])
