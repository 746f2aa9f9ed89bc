import dataclasses
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import oddrow
from oddrow.detector.keywords import CutChoice, Reading, described
from oddrow.detector.threshold import CutRequest
from oddrow.methods import settings
from oddrow.methods.classic.scales import SCALES
from oddrow.methods.registry import METHODS
from oddrow.tables.table import ReadOptions

PROGRAM = """\
import oddrow

detector = oddrow.Detector("forest", rate=0.01, trees=50, roles={"zip": "category"}, header_line=2, n_jobs=1)
detector.scan([], top=3)
oddrow.scan([], method="lof", k=[5, 10], metric="cosine", weight={"amount": 2})
oddrow.Detector(rtae=0.01)  # wrong
oddrow.Detector(rate="0.01")  # wrong
oddrow.scan([], metric="cosin")  # wrong
detector.scan([], trees=5)  # wrong
detector.scan_record({})["score"]  # wrong
"""


def test_the_keywords_are_those_of_what_they_configure():
    for keywords, configured in (Reading, ReadOptions), (CutChoice, CutRequest):
        assert set(described(keywords)) == {field.name for field in dataclasses.fields(configured)}
    assert set(described(settings.MethodSettings)) == {name for method in METHODS.values() for name in method.defaults}
    assert set(get_args(settings.Scale)) == set(SCALES)


def test_a_type_checker_knows_the_options(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    # These files alone: following every import takes a minute.
    names = "__init__", "api", "detector/keywords", "methods/settings", "columns/results"
    files = [Path(oddrow.__file__).parent / f"{name}.py" for name in names]
    flags = "--follow-imports=skip", "--no-site-packages", "--ignore-missing-imports", "--cache-dir=/dev/null"
    command = [sys.executable, "-m", "mypy", *flags, "program.py", *files]
    found = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"^program.py:(\d+): error", found, re.MULTILINE))) == wrong, found
