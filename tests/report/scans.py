"""Small scans for the report's tests."""

import numpy as np
import polars as pl

from oddrow.detector.options import FitOptions
from oddrow.detector.threshold import CutRequest
from oddrow.pipeline.training import fit_and_scan
from oddrow.report.findings import Findings
from oddrow.tables.read.opening import read_table

MARKUP = '</script><img src="missing.png" onerror="document.title=1">$x$ {{7*7}}'


def payments(n_rows=1500):
    """Synthetic payments over 60 days. Every hundredth is huge, and labelled as fraud."""
    rng, fraud = np.random.default_rng(0), np.arange(n_rows) % 100 == 7
    seconds = np.sort(rng.integers(0, 60 * 86400, n_rows)).astype("timedelta64[s]")
    return pl.DataFrame(
        {
            "payment_id": [f"P{row:06}" for row in range(n_rows)],
            "time": (np.datetime64("2025-03-01") + seconds).astype("datetime64[ms]"),
            "shop": rng.choice(["books", "coffee", "fuel"], n_rows),
            "amount": np.round(rng.lognormal(3, 0.4, n_rows) * np.where(fraud, 500, 1), 2),
            "fraud": fraud.astype(int),
        }
    )


def scanned(frame, label=None, **cut):
    return fit_and_scan(read_table(frame), FitOptions(label=label, cut=CutRequest(**cut)))


def found(*scans, source="payments.csv"):
    findings = Findings(source)
    for scan in scans:
        findings.add(scan)
    return findings
