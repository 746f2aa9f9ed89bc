import json

import pytest
from matplotlib.image import imread

from tests.cli.running import run
from tests.report.scans import payments


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluate") / "payments.csv"
    payments(600).write_csv(path)
    return path


def test_every_method_is_judged_as_scan_judges_it(capsys, file):
    options = file, "--label", "fraud", "--tpr", "0.5", "--json"
    methods = {
        each["method"]: each for each in json.loads(run(capsys, "evaluate", *options, "--k", "7").out)["methods"]
    }
    assert list(methods) == ["auto", "forest", "robust", "extended", "lof", "dbscan"]
    scanned = json.loads(run(capsys, "scan", *options, "--method", "lof", "--k", "7").out)["evaluation"]
    assert scanned.items() <= methods["lof"].items()
    assert all(each["seconds"] > 0 for each in methods.values())


def test_repeated_runs_are_printed_drawn_and_reported(capsys, file, tmp_path):
    design = "--shuffles", "3", "--rows", "400", "--noise", "2", "--method", "forest", "--method", "lof"
    files = "--report", tmp_path / "report.html", "--plots", tmp_path / "plots", "--plot-format", "svg"
    printed = run(capsys, "evaluate", file, "--label", "fraud", *design, *files).out
    for text in printed, (tmp_path / "report.html").read_text("utf-8"):
        for fact in "3 shuffles, each 400 random rows of 3 columns and 2 of noise", "flagging nothing", "To catch 80%":
            assert fact in text
    drawn = {path.name for path in (tmp_path / "plots").iterdir()}
    assert drawn == {"roc.svg", "precision-recall.svg", "scores-forest.svg", "scores-lof.svg"}


def test_scan_draws_its_pictures(capsys, file, tmp_path):
    run(capsys, "scan", file, "--label", "fraud", "--plots", tmp_path, "--projection", "modulo", "--top", 200)
    pictures = {path.stem: imread(path) for path in tmp_path.iterdir()}
    rates = {"rate-by-day", "rate-by-hour-of-the-day"}
    assert set(pictures) == {"scores", "scatter", "roc", "precision-recall", "importances", "score-maps", *rates}
    assert all(picture.std() > 0.05 for picture in pictures.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--label"),
        (["--label", "fraud", "--threshold", "2"], "exactly one --method"),
        (["--label", "fraud", "--method", "forest", "--k", "5"], "not a setting of method forest"),
        (["--label", "fraud", "--method", "svm"], "must be one of"),
        (["--label", "fraud", "--rows", "5", "--shuffles", "9", "--tpr", "0.5"], "raise rows"),
        (["--label", "fraud", "--report", "FILE"], "payments.csv"),
        (["--label", "fraud", "--method", "auto", "--plots", "FILE"], "--plots"),
    ],
)
def test_a_mistake_is_one_line(capsys, file, options, message):
    result = run(capsys, "evaluate", file, *(file if option == "FILE" else option for option in options))
    assert result.status == 2
    assert message in result.err.splitlines()[-1]
