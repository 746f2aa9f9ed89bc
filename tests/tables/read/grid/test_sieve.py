import datetime
import re

import numpy as np
import polars as pl
import pytest

from oddrow.tables.read.csv import blocks
from oddrow.tables.read.opening import open_source, read_table
from oddrow.tables.table import ReadOptions
from tests.tables.samples import notes, saved, saved_sheet

DATED = "date,shop,amount\n2024-01-13,Cinema,-12.50\n2024-01-27,Fuel,-85.46\n2024-02-10,Fuel,-7.92\n"
NAMED = "name,amount,rate\nAl Bo,10.5,1.1\nCy Do,30.25,2.2\nEd Fu,7.01,1.4\n"
CODED = NAMED.replace("Al Bo", "C1").replace("Cy Do", "C2").replace("Ed Fu", "C3")

RECORDS = [
    *(table + row for table in (NAMED, CODED) for row in ("Total,99999.00,3.1", "Mary Smith,,", "Mary Ann Smith,,")),
    NAMED + "Total,12.5,",
    NAMED + "Mary Smith",
    NAMED + ",7,",
    NAMED + "Gil Ho,unknown,unknown",
    DATED + "Pending,,-5.00",
    DATED + "\nPending,Shell 24,-5.00",
    DATED + "Pending,Total,-5.00",
    DATED + ",Bakery,",
    DATED + ",,-5.00",
    DATED + "2024-02-11,,",
    DATED + "2024-02-11,Card repaid,105.88",
    DATED + "2024-02-11,Bakery,-105.88",
    DATED + "\n2024-02-11,,-3.00",
    "shop,amount\nEsso,1\nShell,2\nAral,3\nJet,6",
    "account,amount\nRent,100.25\nFuel,20.17\nFood,3.33\nBank,-123.75",
    "amount\n1.5\n\n2.5\n3",
    'amount\n1.5\n2.5\n3\n""',
    "word\nred\nword\nblue\nred",
]
OTHERS = [
    DATED + "Total,,-105.88",
    DATED + "Transactions Total,,17.00",
    DATED + "Yhteensä,,-105.88",
    DATED + ",,-105.88",
    DATED + "\n\n,Spese del mese,105.88",
    DATED + "2024-02-29,Total,-105.88",
    DATED + "Total,,-105.88\nAverage,,-35.29\nCount:,3",
    DATED + ",,\nFor your records only.,,\n,,\nDownloaded on 12/20/2024,,",
    DATED + "\nThis file, which is yours, may change, or not, at any time",
    DATED + "\nISO code,AAA,\nunits,,1",
    DATED + "\nAlter Kontostand,1.234 EUR",
    DATED + "***END OF FILE***",
    DATED.replace("amount\n", 'amount\n"No pending items"\nPosted\n'),
    DATED.replace("\n2024-02", "\n\nFebruary,,\ndate,shop,amount\n2024-02"),
    DATED + "-----\n共3笔记录\n已收入:0笔,0.00元\n已支出:3笔,105.88元",
    NAMED + "(3 rows)",
    NAMED + "Total,47.76,4.7",
    NAMED + "Yhteensä,47.76,4.7",
    NAMED + "Total,47.76,1.57",
    CODED + "\n(3 rows affected)",
    NAMED + "Source: the accounts office of the city as of March,,",
    "amount\n1.5\n2.5\n3\n\n\n",
    "amount\n1.5\n2.5\n3\n\n(3 rows affected)",
    "amount\n11.52\n2.5\n3\n17.02",
]


@pytest.mark.parametrize("save", [saved, saved_sheet])
def test_a_row_goes_only_on_evidence(save, tmp_path):
    cases = [(text, 4) for text in RECORDS if save is saved or '""' not in text] + [(text, 3) for text in OTHERS]
    if save is saved_sheet:  # which has no lines of another length
        cases = [case for case in cases if not re.search("This file|共|3 rows\\)", case[0])]
    assert not [text for text, n_rows in cases if read_table(save(tmp_path, text + "\n")).n_rows != n_rows]


def test_pending_payments_below_an_empty_line_stay(tmp_path):
    posted = "".join(f"2024-01-{day},R{day},Fuel,{day}.25,{900 - day}.50\n" for day in range(10, 20))
    text = f"day,ref,payee,amount,balance\n{posted}\nPending,,Shell,40.10,\nPending,,Wire out,9000.00,\n"
    assert read_table(saved(tmp_path, text)).n_rows == 12


def test_the_total_of_one_row(tmp_path):
    assert read_table(saved_sheet(tmp_path, "Row Labels,Sum\nBakery,12.5\nGrand Total,12.5\n")).n_rows == 1
    assert read_table(saved_sheet(tmp_path, "Row Labels,Sum\nBakery,12.5\nBooks,12.5\n")).n_rows == 2


def test_the_notes_name_what_was_left_out(tmp_path):
    with notes() as heard:
        read_table(
            saved(tmp_path, f"Title\n{DATED.replace('Cinema', chr(34) + 'a' + chr(10) + chr(34))}\n\nSum,,-105.88\n")
        )
    assert [note.split(".csv: ")[1] for note in heard] == [
        "left out 1 line above the table, from 'Title'",
        "skipped 2 empty lines",
        "skipped 1 row of totals or notes (line 9: 'Sum'); --keep-all-rows keeps such rows",
    ]


def an_export(seed):
    """The lines of a synthetic statement, and the numbers of those that are records, some of them awkward."""
    random = np.random.default_rng(seed)
    pick = lambda *options: options[random.integers(len(options))]  # noqa: E731
    separator, mark = pick((",", "."), (";", ","), ("\t", "."), ("|", "."))
    order = pick((0, 1, 2, 3), (0, 2, 1, 3), (1, 0, 3, 2), (0, 1, 3, 2))
    day_format, quote, label = (
        pick("%Y-%m-%d", "%d.%m.%Y", "%d %b %Y"),
        pick("", '"'),
        pick("Total", "Összesen", "合计"),
    )

    def line(*cells):
        spelled = [f"{cell / 100:.2f}".replace(".", mark) if isinstance(cell, int) else cell for cell in cells]
        return separator.join(quote + spelled[place] + quote for place in order)

    header, records, cents = line("date", "shop", "amount", "memo"), [], []
    lines = [*pick([], ["Statement"], ["Statement", f"Account:{separator}12345", ""]), header]
    has_subtotals, n_groups = pick(False, True), pick(1, 3, 6)
    for group in range(n_groups):
        cents.append(random.integers(100, 90_000, pick(4, 9, 40)).tolist())
        for place, amount in enumerate(cents[-1]):
            day = format(datetime.date(2024, 1 + group, 1 + place % 28), day_format)
            shop, memo = pick("Fuel", "Big Shop", "Books"), pick("", "card", "cash at the till")
            if place > 1 and random.random() < 0.1:
                day, shop, memo = pick(("Pending", shop, ""), (day, "Total", memo), (day, "", ""), ("", shop, "card"))
            lines.append(line(day, shop, amount, memo))
            records.append(len(lines))
        lines += [line("", label, sum(cents[-1]), "")] * has_subtotals
        lines += pick([], [""], ["", header]) if group + 1 < n_groups else []
    lines += pick([], [line(label, "", sum(map(sum, cents)), "")])
    lines += pick([], ["", "This file is for your own records and is no statement"])
    return lines, records


@pytest.mark.parametrize("seed", range(40))
def test_rows_in_are_rows_out_and_rows_named_in_notes_loaded_or_streamed(seed, tmp_path, monkeypatch):
    lines, records = an_export(seed)
    path = saved(tmp_path, "\n".join(lines) + "\n")
    with notes() as heard:
        table = read_table(path)
    assert table.source_lines().tolist() == records
    named = sum(int(count) for note in heard for count in re.findall(r": (?:skipped|left out) (\d+)", note))
    header = next(place for place, line in enumerate(lines) if "amount" in line)
    assert table.n_rows + named == len(lines) - 1 - lines[:header].count("")

    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200 + 37 * seed)
    with notes() as streamed:
        batches = list(open_source(path).batches(["amount"] * (seed % 2)))
    assert pl.concat(batch.cells() for batch in batches).equals(table.cells()) and streamed == heard
    assert np.concatenate([batch.source_lines() for batch in batches]).tolist() == records
    assert read_table(path, ReadOptions(keep_all_rows=True)).n_rows == sum(map(bool, lines[header + 1 :]))
