"""How well `oddrow audit` finds planted schemes and spares an honest ledger, and how long it takes."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import oddrow
from benchmarks.harness import best_time, duration, parser, print_header, print_row
from benchmarks.honest_ledger import honest_ledger
from benchmarks.schemes import Book, Planter, plant
from oddrow.cases.benford import count_digits

_KINDS = ("duplicate", "split", "party", "calendar", "digits")
_COUNTS = (10, 14, 20, 28, 50, 100, 200)


def books(data: Path | None) -> Iterator[tuple[str, Book]]:
    yield "synthetic", Book(honest_ledger(), "amount", "posted", "vendor", "buyer", "invoice")
    if data is None:
        return
    tables = data / "tables"
    cards = pl.read_csv(tables / "birmingham_pcard_2021.csv", infer_schema_length=None, try_parse_dates=True)
    derived = ("BILLING GROSS AMT", "TRANS TAX AMT", "TRANS ORIGINAL NET AMT")
    yield "Birmingham", Book(cards, "ORIGINAL GROSS AMT", "TRANS DATE", "MERCHANT NAME", "CARD NUMBER", derived=derived)
    payments = pl.read_parquet(tables / "corporate_payment.parquet")
    yield "corporate", Book(payments, "Amount", "Date", "VendorNum", document="InvNum")
    lines = pl.read_parquet(tables / "online_retail.parquet")
    yield "retail", Book(lines, "UnitPrice", "InvoiceDate", "CustomerID", document="InvoiceNo", quantity="Quantity")


def place_of(rows: list[int], kind: str, cases: pl.DataFrame) -> int | None:
    """The place, from 1, of the first case of that kind that holds at least half of the rows."""
    held = pl.col("rows").list.set_intersection(rows).list.len()
    first = cases.select(((pl.col("kind") == kind) & (2 * held >= len(rows))).arg_true().first()).item()
    return None if first is None else first + 1


def planted(options: argparse.Namespace) -> None:
    print_header("ledger", "limit", *_KINDS, "other rows in the first 100 cases, at most")
    for name, book in books(options.data):
        for is_given in (True, False):
            hits, covered = defaultdict(list), []
            for seed in options.seeds:
                planter = plant(book, seed)
                cases = oddrow.audit(planter.ledger(), limits=[planter.limit] * is_given).head(100)
                for kind, _, rows in planter.schemes:
                    hits[kind].append(place_of(rows, kind, cases) is not None)
                own = {row for _, _, rows in planter.schemes for row in rows}
                covered.append(len(set(cases["rows"].explode()) - own) / book.frame.height)
            shares = (f"{sum(hits[kind])} of {len(hits[kind])}" if hits[kind] else "" for kind in _KINDS)
            print_row(name, "given" if is_given else "not given", *shares, f"{max(covered):.1%}")


def vendors(options: argparse.Namespace) -> None:
    print_header("an invented vendor's place among the party cases", *(f"{count} payments" for count in _COUNTS))
    for name, book in books(options.data):
        places = []
        for count in _COUNTS:
            planter = Planter(book, np.random.default_rng([options.seeds[0], count]))
            planter.vendor(count)
            cases = oddrow.audit(planter.ledger()).filter(pl.col("kind") == "party")
            places.append(place_of(planter.schemes[0][2], "party", cases) or "not listed")
        print_row(name, *places)


def honest(options: argparse.Namespace) -> None:
    print_header("honest ledgers of 20,000 rows", "cases in each", "their kinds")
    found = [oddrow.audit(honest_ledger(seed=seed))["kind"] for seed in options.seeds]
    kinds = ", ".join(f"{kind} {count}" for kind, count in Counter(pl.concat(found)).most_common())
    print_row(len(found), ", ".join(str(len(cases)) for cases in found), kinds)


def sales(options: argparse.Namespace) -> None:
    if options.data:
        rows = pl.read_parquet(options.data / "tables" / "sales.parquet")
        cases, known = oddrow.audit(rows.drop("label")), rows.filter(pl.col("label") == 1)["ID"].implode()
        rankings = {
            "party cases": cases.filter(pl.col("kind") == "party")["party"],
            "all cases": cases["party"].drop_nulls(),
            "most reports, for comparison": rows["ID"].value_counts(sort=True)["ID"],
        }
        print_header("salespeople ranked by", "with a known fraud among the first 50")
        for name, parties in rankings.items():
            print_row(name, parties.unique(maintain_order=True).head(50).is_in(known).sum())


def digits(options: argparse.Namespace) -> None:
    """The published figures are from the README and the tests of the R package benford.analysis."""
    if options.data:
        amounts = pl.read_parquet(options.data / "tables" / "corporate_payment.parquet")["Amount"]
        positive, from_10 = (count_digits((amounts * 100).round().cast(pl.Int64), least) for least in (1, 1000))
        excess = [f"{one['digits']}: {abs(one['excess']):.2f}" for one in positive.as_json()["largest_deviations"]]
        repeats = [f"{cents / 100:.2f}: {count}" for cents, count in from_10.repeated]
        print_header("corporate_payment", "oddrow", "published")
        print_row("positive amounts", positive.n, 185083)
        print_row("their mean absolute deviation", f"{positive.mad:.9f}", "0.002336614")
        print_row("their chi-square", round(positive.chi_square), 32094)
        print_row("their largest deviations", ", ".join(excess[:3]), "50: 5938.25, 11: 3331.98, 10: 2811.92")
        print_row("amounts of 10 or more", from_10.n, 177763)
        print_row("their mean absolute deviation", f"{from_10.mad:.5f}", 0.00243)
        print_row("that of their first digit", f"{from_10.first_digit_mad:.5f}", 0.01464)
        print_row("the most repeated", ", ".join(repeats[:3]), "50.00: 6022, 1153.35: 2264, 1083.45: 1185")


def speed(options: argparse.Namespace) -> None:
    print_header("rows, from CSV", "audit", "scan with history", "audit / scan", "audit / a tenth of the rows")
    before = None
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (options.rows // 10, options.rows):
            planter = plant(Book(honest_ledger(n_rows), "amount", "posted", "vendor", "buyer", "invoice"), 0)
            planter.ledger().write_csv(path := Path(folder) / "ledger.csv")
            jobs = (lambda: oddrow.audit(path), lambda: oddrow.scan(path, entity="vendor", time="posted"))
            cases, _ = (job() for job in jobs)
            assert any(place_of(rows, kind, cases) for kind, _, rows in planter.schemes), "it found no planted scheme"
            (ours, _), (theirs, _) = (best_time(job, 5) for job in jobs)
            growth = f"{ours / before:.1f}x" if before else ""
            print_row(f"{n_rows:,}", duration(ours), duration(theirs), f"{ours / theirs:.1f}x", growth)
            before = ours


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--first-seed", type=int, default=1000, help="seeds below 1000 were used in tuning")
    arguments.add_argument("--runs", type=int, default=3, help="how many seeds")
    arguments.add_argument("--rows", type=int, default=1_000_000, help="of the largest timed ledger")
    options = arguments.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.runs)
    for job in (planted, vendors, honest, sales, digits, speed):
        if options.only in job.__name__:
            job(options)


if __name__ == "__main__":
    main()
