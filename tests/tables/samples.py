"""A small synthetic table of payments, and ways to spell it."""

import contextlib
import csv
import datetime
import io
import re

import numpy as np
import polars as pl
import xlsxwriter

from oddrow.columns.roles import fit_schema
from oddrow.runtime import progress
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions


def payments(n_rows=60):
    random = np.random.default_rng(0)
    start = datetime.datetime(2024, 1, 1)
    return pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(n_rows)],
            "time": [start + datetime.timedelta(minutes=int(m)) for m in random.integers(0, 150_000, n_rows)],
            "amount": random.normal(1000, 3000, n_rows).round(2),
            "items": random.integers(1, 5000, n_rows),
            "country": random.choice(["NA", "DE", "US"], n_rows),
            "online": random.random(n_rows) < 0.5,
            "shop": random.choice(["Café, Bar", "big shop", "Joe's"], n_rows),
        }
    )


def as_csv(frame, separator=",", header=str, **spellings):
    """The frame as text; ``spellings`` maps a column to a function that writes its cells."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerow(map(header, frame.columns))
    for row in frame.iter_rows(named=True):
        writer.writerow("" if cell is None else spellings.get(name, str)(cell) for name, cell in row.items())
    return text.getvalue()


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def fitted(source, **options):
    return fit_schema(read_table(source, ReadOptions(**options)))


def roles(source, **choices):
    return {name: role for name, role, _ in fit_schema(read_table(source), **choices)[0].summary()}


@contextlib.contextmanager
def notes():
    heard, listener = [], progress.Listener()
    listener.note = heard.append
    with progress.listening(listener):
        yield heard


def saved_sheet(folder, text):
    """Comma-separated text as a spreadsheet holds it, with numbers and dates typed."""
    with xlsxwriter.Workbook(path := folder / "table.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(csv.reader(io.StringIO(text))):
            for column, cell in enumerate(cells):
                if re.fullmatch(r"\d{4}-\d\d-\d\d", cell):
                    cell = datetime.date.fromisoformat(cell)
                sheet.write(row, column, float(cell) if re.fullmatch(r"-?[\d.]+", str(cell)) else cell)
    return path


def plain_ledger(n_rows=300):
    """A small ledger, whose last amount is far out."""
    amounts = [round(20 + row * 37 % 101 * 1.13, 2) for row in range(n_rows - 1)] + [9000.25]
    return pl.DataFrame({"n": range(n_rows), "shop": [f"shop {row % 7}" for row in range(n_rows)], "amount": amounts})
