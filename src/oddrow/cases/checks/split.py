"""One purchase entered as several amounts just under an approval limit, close in time.

A run is weighed against its own party: how often its other amounts lie that near the limit, and how many payments it
usually gets in so few days.
"""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from oddrow.cases.approval_limits import round_figures
from oddrow.cases.case import CannotCheckError, Case, figure, listed, money, period
from oddrow.cases.chance import FALSE_SHARE, beyond_chance, poisson_tail
from oddrow.cases.ledger import PAYEE, Ledger

_NEARNESS = (0.7, 0.85, 0.95)  # a part is at least this share of the limit; narrow bands see through a busy vendor
_GAPS = (1, 5)  # days from one part to the next
_LONGEST_DAYS = 14  # a longer run is a spell of ordinary business
_MOST_PARTS = 5  # more parts are no more evidence: a long run is likelier a batch of like invoices
_FEWEST_PAYEES = 4  # with clear runs under one round figure, for it to count as a limit
_PLACEBO = 1.19  # takes a round figure to an unround one whose bands lie above it
_TRUST = 1.5  # under a known limit, a missed split costs more than a chance one
_DOUBT = 30  # about one round figure in so many is a limit
_HABIT = 4  # runs, which with half of its amounts near the limit show a payee that always bills in parts
_PRIOR_PAYMENTS = 3  # a party's own habits count as much as the general ones once it has this many other payments
_PRIOR_COMPANIONS = 0.3  # other payments on the same day, for a party of which nothing is known
_SETTLING_DAYS = 30  # added to the days from a party's first payment to its last, which may be none
_LOG_WIDTH = 2.5  # of one party's amounts: that of a lognormal whose sigma is 1


def find(ledger: Ledger) -> list[Case]:
    if not (ledger.fields.time and ledger.fields.parties):
        raise CannotCheckError(f"there is no {'party' if ledger.fields.time else 'date'}")
    search = _Search(ledger)
    tried = [] if ledger.limits_given else [one for one in round_figures(ledger, 0.9) if one not in ledger.limits]
    guessed = search.under(tried, is_known=False)
    likely = _likely_limits(search, guessed)
    cases = [_case(ledger, search, run, 1) for run in search.under([*ledger.limits, *likely], is_known=True)]
    # With nothing to show that a figure is a limit, equal amounts under it are better told as a duplicate.
    guessed = [run for run in guessed if run["limit"] not in likely and (run["n_amounts"] > 1 or run["has_documents"])]
    return cases + [_case(ledger, search, run, _DOUBT * (10 if search.is_often_passed(run) else 1)) for run in guessed]


def _likely_limits(search: "_Search", runs: list[dict[str, Any]]) -> list[int]:
    """The round figures under which clear runs pile up: many more than under an unround figure a little above."""

    def payees(runs: list[dict[str, Any]]) -> Counter[int]:
        return Counter(limit for limit, _ in {(run["limit"], run[PAYEE]) for run in runs})

    found = payees(runs)
    beside = {limit: round(limit * _PLACEBO) for limit, count in found.items() if count >= _FEWEST_PAYEES}
    usual = payees(search.under(list(beside.values()), is_known=False))
    return sorted(limit for limit, other in beside.items() if found[limit] >= _FEWEST_PAYEES + 2 * usual[other])


class _Search:
    """Finds the runs under any limits."""

    def __init__(self, ledger: Ledger) -> None:
        self.total, self.buyers = ledger.total, [f"party{place}" for place in range(1, len(ledger.parties))]
        self.purchases = ledger.purchases.select(
            "id", "day", "cents", "document", "price", PAYEE, *self.buyers
        ).drop_nulls(["day", PAYEE])
        self.arrays = {
            key: self.purchases[key].cast(pl.Int64).fill_null(-1).to_numpy() for key in ("cents", PAYEE, *self.buyers)
        }
        # The parts go to one payee: from one buyer, or from several so that no card shows them all.
        groupings = [[PAYEE], *([PAYEE, buyer] for buyer in self.buyers)]
        self.habits = [(keys, _habits(self.purchases, keys)) for keys in groupings]

    def _amounts(self, run: dict[str, Any], buyers: list[str]) -> np.ndarray:
        """Those of the run's payee, with the run's own buyer in each of these columns that it has one in."""
        own = slice(*np.searchsorted(self.arrays[PAYEE], [run[PAYEE], run[PAYEE] + 1]))
        same = [self.arrays[key][own] == run[key] for key in buyers if run.get(key) is not None]
        return self.arrays["cents"][own][same[0] if same else slice(None)]

    def is_often_passed(self, run: dict[str, Any]) -> bool:
        """Whether the payee gets larger amounts as a matter of course, so that there is little reason to split."""
        own = self._amounts(run, [])
        return int((own > run["limit"]).sum()) >= max(_HABIT, len(own) / 20)

    def others(self, run: dict[str, Any]) -> tuple[int, int]:
        """How many other purchases the run's party has, and how many of them are as near to the limit."""
        own = self._amounts(run, self.buyers)
        return len(own) - run["count"], int(((run["least"] <= own) & (own <= run["limit"])).sum()) - run["count"]

    def under(self, limits: list[int], is_known: bool) -> list[dict[str, Any]]:
        """The runs that chance does not explain."""
        if not limits:
            return []
        cents = pl.col("cents")
        free = self.purchases.with_row_index("place").filter(~pl.col("price"), cents >= _NEARNESS[0] * min(limits))
        near = pl.concat(
            free.filter(cents <= limit if is_known else cents < limit, cents >= nearness * limit).with_columns(
                limit=pl.lit(limit, pl.Int64), nearness=pl.lit(nearness, pl.Float64)
            )
            for limit in limits
            for nearness in (_NEARNESS if is_known else _NEARNESS[1:])
        )
        found = [_runs(near.hstack(habits[near["place"]]).drop_nulls(keys), keys) for keys, habits in self.habits]
        mostly_near = found[0].filter(pl.col("n_near") >= pl.col("n_party") / 2)
        habitual = (
            mostly_near.group_by("limit", PAYEE).agg(pl.col("first").n_unique()).filter(pl.col("first") >= _HABIT)
        )
        runs = pl.concat(found, how="diagonal").join(habitual, on=["limit", PAYEE], how="anti")
        # Of the runs that share a first or a last part, the least likely stands for all.
        runs, ids = runs.sort("chance", "total", "limit", "nearness", *self.buyers), pl.col("ids").list
        runs = runs.filter(ids.first().is_first_distinct(), ids.last().is_first_distinct())
        # Where the limit is only a round figure, the whole ledger was searched; otherwise just the amounts below it.
        in_band = dict(near.group_by("nearness").agg(pl.col("cents").sum()).iter_rows())
        searched = (
            pl.col("nearness").replace_strict(in_band, return_dtype=pl.Int64)
            if is_known and in_band
            else self.total * len(_GAPS)
        )
        runs = runs.with_columns(near_share=near["id"].n_unique() / max(1, self.purchases.height) if is_known else 1)
        # A payee's runs share its habits, so only its clearest one says how many others can be trusted.
        runs = runs.with_columns(weight=pl.col("total") / searched * (_TRUST if is_known else 1))
        expected = pl.col("chance") / pl.col("weight")
        clearest = beyond_chance(runs.sort(expected).unique(PAYEE, keep="first"), pl.col("weight"))
        return runs.filter(expected <= FALSE_SHARE * clearest.height).to_dicts()


def _habits(purchases: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """For each purchase, how busy its party is: on that day, up to it, in all, and on one day with itself."""
    code = pl.col(PAYEE).cast(pl.UInt64) * 2**32 + (pl.col(keys[-1]) + 1).fill_null(0)
    rows = purchases.select("day", party=code).with_row_index("place")
    rows = rows.sort("party", maintain_order=True) if keys[1:] else rows  # purchases come sorted by payee and day
    is_new = (pl.col("party") != pl.col("party").shift()).fill_null(True)
    rows = rows.with_columns(party=is_new.cum_sum(), visit=(is_new | (pl.col("day").diff() != 0)).cum_sum())
    party, visit, day = (rows[name].to_numpy().astype(np.int64) for name in ("party", "visit", "day"))
    n_day, n_party = np.bincount(visit), np.bincount(party)
    last = n_party.cumsum() - 1
    habits = {
        "party": party,
        "n_day": n_day[visit],
        "upto": n_day.cumsum()[visit],
        "n_party": n_party[party],
        "n_together": np.bincount(party, n_day[visit] - 1)[party],
        "active": day[last[party]] - day[last[party] - n_party[party] + 1] + _SETTLING_DAYS,
    }
    places = np.empty(len(rows), np.int64)
    places[rows["place"].to_numpy()] = np.arange(len(rows))
    return pl.DataFrame(habits)[places]


def _runs(parts: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Each run of two or more parts of one party, with the chance that a first part is followed by the others."""
    band = ["limit", "nearness", "party"]
    parts = parts.with_columns(n_near=pl.len().over(band).cast(pl.Int64)).filter(pl.col("n_near") > 1).sort(*band, "id")
    parts = parts.with_columns(n_parts_that_day=pl.len().over(*band, "day").cast(pl.Int64))
    is_other = pl.struct(band).rle_id().diff().fill_null(1) != 0
    runs = pl.concat(
        parts.with_columns(run=(is_other | (pl.col("day").diff() > gap)).cum_sum())
        .filter(pl.len().over("run") > 1)
        .group_by("run")
        .agg(
            pl.col("limit", "nearness", "n_near", "n_party", "n_together", "active", *keys).first(),
            ids="id",
            amounts="cents",
            count=pl.len().cast(pl.Int64),
            total=pl.col("cents").sum(),
            least=pl.col("cents").min(),
            n_amounts=pl.col("cents").n_unique(),
            n_documents=pl.col("document").n_unique(),
            has_documents=pl.col("document").is_not_null().all(),
            first=pl.col("day").min(),
            last=pl.col("day").max(),
            n_window=pl.col("upto").max() - (pl.col("upto") - pl.col("n_day")).min(),
            own_together=(2 * pl.col("n_day") - pl.col("n_parts_that_day") - 1).sum(),
        )
        for gap in _GAPS
    )
    count, span = pl.col("count"), pl.col("last") - pl.col("first")
    others = pl.col("n_party") - count
    prior = -pl.col("nearness").log() / _LOG_WIDTH
    share = (pl.col("n_near") - count + _PRIOR_PAYMENTS * prior) / (others + _PRIOR_PAYMENTS)
    together = pl.col("n_together") - pl.col("own_together") + _PRIOR_PAYMENTS * _PRIOR_COMPANIONS
    companions = together / (others + _PRIOR_PAYMENTS) + (others + 1) / pl.col("active") * span
    mean = share * pl.max_horizontal(companions, pl.col("n_window") - count)
    # Many equal amounts are more likely one price, and two under one number or days apart are a duplicate.
    choices = pl.min_horizontal(count, pl.col("n_amounts") + 3, _MOST_PARTS)
    is_copy = pl.when("has_documents").then(pl.col("n_documents") == 1).otherwise((count == 2) & (span > 0))
    runs = runs.filter(~((pl.col("n_amounts") == 1) & is_copy), span <= _LONGEST_DAYS)
    return runs.with_columns(chance=poisson_tail(choices - 1, mean))


def _case(ledger: Ledger, search: _Search, run: dict[str, Any], doubt: int) -> Case:
    count, limit = run["count"], figure(run["limit"])
    amounts = (
        f"{money(run['least'])} each"
        if run["n_amounts"] == 1
        else listed(map(money, run["amounts"]))
        if count <= 4
        else f"{money(run['least'])} to {money(max(run['amounts']))}"
    )
    buyers = [(place, run.get(f"party{place}")) for place in range(1, len(ledger.parties))]
    by = "".join(
        f" with {ledger.fields.parties[place]} {ledger.name(place, code)}" for place, code in buyers if code is not None
    )
    what = f"the limit of {limit}" if run["limit"] in ledger.limits else f"{limit}, which may be a limit,"
    reason = (
        f"{count} {ledger.noun}s of {amounts} {period(run['first'], run['last'])}{by} each stay within {what} "
        f"but total {money(run['total'])}"
    )
    others, near = search.others(run)
    if others > 1:
        reason += f"; of {'their' if by else 'its'} {others:,} others, {near or 'none'} came as near"
    rate = min(1, max(run["chance"] * run["near_share"], 1 / ledger.payments.height) * doubt)
    subject = f"{run['limit']} {run['first']}"
    return Case(ledger.rows(run["ids"]), run["total"] / 100, rate, reason, subject, (0, run[PAYEE]), run["limit"] / 100)
