"""The examples and links of the README, the docs and the docstrings. DEVELOPERS.md lists the kinds of block."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer

from oddrow.cli.app import app
from oddrow.demo_data import demo_transactions
from oddrow.demo_ledger import demo_ledger
from tests.cli.running import run

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/**/*.md")])
MODULES_WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(SOURCE).with_suffix("").parts)
    for path in SOURCE.rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def transactions():
    return demo_transactions().drop("fraud_kind").write_csv(datetime_format="%Y-%m-%d %H:%M:%S")


@pytest.fixture
def demo_folder(transactions, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("oddrow-demo").mkdir()
    Path("oddrow-demo/transactions.csv").write_text(transactions, encoding="utf-8")
    demo_ledger().drop("planted").write_csv("oddrow-demo/ledger.csv", float_precision=2)


def words(text):
    return " ".join(text.split())


def printed_by(capsys, arguments):
    outcome = run(capsys, *arguments)
    assert outcome.status == 0, f"oddrow {shlex.join(arguments)}: {outcome.err}"
    return words(f"{outcome.err} {outcome.out}")


def check_transcript(capsys, block):
    for entry in re.split(r"^\$ oddrow ", block, flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        printed = printed_by(capsys, shlex.split(command))
        for line in shown:
            is_filler = not line.strip(" .-")  # a gap, or a rule as wide as the terminal
            assert is_filler or words(line) in printed, f"oddrow {command} no longer prints: {line}"


def check_commands(capsys, block):
    for line in re.findall(r"^oddrow (.*)", block.replace("\\\n", " "), re.MULTILINE):
        name, *rest = shlex.split(line, comments=True)
        if rest and Path(rest[0]).exists():
            printed_by(capsys, [name, *rest])
        else:
            typer.main.get_command(app).commands[name].make_context(name, rest)


@every_page
def test_a_pages_examples_run(page, demo_folder, capsys):
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, body = block.groups()
        if language == "python":
            lines_above = "\n" * text.count("\n", 0, block.start(2))  # so that a traceback gives the page's line
            exec(compile(lines_above + body, f"<{page.name}>", "exec"), names)
        elif language == "console":
            check_transcript(capsys, body)
        elif language in ("", "sh"):
            check_commands(capsys, body)


@pytest.mark.parametrize("name", MODULES_WITH_EXAMPLES)
def test_a_modules_docstring_examples_run(name, tmp_path, monkeypatch):
    if name.startswith("oddrow.spark"):
        pytest.importorskip("pyspark")
    monkeypatch.chdir(tmp_path)
    assert doctest.testmod(importlib.import_module(name), verbose=False).failed == 0


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link's file and anchor."""
    targets = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in targets]


@every_page
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in links(page):
        assert file.exists(), f"{file} is missing"
        assert not anchor or anchor in anchors(file), f"{file.name} has no heading for #{anchor}"


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    assert set(PAGES) - {readme} <= {file for file, _ in links(readme)}


def table_rows(page, first_cell):
    """The other cells of each row, in any of a page's tables, whose first cell matches."""
    rows = [line.strip("| ").split(" | ") for line in prose(ROOT / page).splitlines() if line.startswith("|")]
    return [cells for first, *cells in rows if re.fullmatch(first_cell, first.strip("*"))]


def numbers(cells):
    return sorted(float(re.search(r"[\d.]+", cell)[0]) for cell in cells)


def test_the_readme_repeats_the_figures_of_the_docs():
    halves = table_rows("docs/default-detector.md", "MacrOData.*")
    means = np.array([re.findall(r"0\.\d+", " ".join(half)) for half in halves], float).mean(axis=0)
    (auc,), (precision,) = table_rows("README.md", ".*mean ROC AUC"), table_rows("README.md", "the same, .*")
    assert numbers([*auc, *precision]) == pytest.approx(sorted(means), abs=0.001)
    ((scan, _, scan_ratio),) = table_rows("benchmarks/README.md", "--method auto")
    forest = table_rows("benchmarks/README.md", "score [a-zA-Z ]+ 285k x 30")
    forest = [row for row in forest if row[1].endswith(" ms")]  # one row takes microseconds
    times, ratios = numbers(row[1] for row in forest), numbers(row[-1] for row in forest)
    performance = prose(ROOT / "benchmarks/README.md")
    lof_rows = performance.split("\n## LOF")[1].split("geometric mean")[0]
    lof = numbers(re.findall(r"(\S+x) \| \S+x \|$", lof_rows, re.MULTILINE))
    lof_mean, dbscan_mean = re.findall(r"geometric means? (?:are|is) ((?:over )?[\d.]+x)", words(performance))
    ((_, each, *_, shap),) = (row for row in table_rows("benchmarks/README.md", "expected") if row[0] == "1,000")
    for figure in (
        f"| {scan} | {scan_ratio} a pandas",
        f"| {times[0]:g} to {times[-1]:g} ms | {ratios[0]:g}x to {ratios[-1]:g}x |",
        f"| {lof[0]:g}x to {lof[-1]:g}x; geometric mean {lof_mean} |",
        f"| geometric mean {dbscan_mean} |",
        f"| {each} a row | {shap} shap |",
    ):
        assert figure in words(prose(ROOT / "README.md"))
