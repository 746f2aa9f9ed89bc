import io
import json
import sys

import numpy as np

from oddrow.cli import terminal


def test_wide_characters_stay_aligned(capsys):
    terminal.print_table(["shop", "n"], [["寿司", "1"], ["cafe", "22"]], right=[1])
    assert capsys.readouterr().out.splitlines() == ["shop   n", "----- --", "寿司   1", "cafe  22"]


def test_json_is_strict(capsys):
    terminal.print_json({"a": np.array([1.5, np.nan]), "b": (np.True_, float("inf"))})
    assert json.loads(capsys.readouterr().out) == {"a": [1.5, None], "b": [True, None]}


def test_a_terminal_without_unicode_still_gets_the_line(monkeypatch):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    terminal.say("café")
    assert stream.buffer.getvalue().strip() == rb"caf\xe9"


def progress_at(seconds, monkeypatch):
    clock = iter([0, *seconds])
    monkeypatch.setattr(terminal, "monotonic", lambda: next(clock))
    listener = terminal.TerminalListener()
    for done in range(len(seconds) + 2):
        listener.advance("Scoring", done, len(seconds) + 1)


def test_quick_work_shows_no_progress_and_a_log_gets_few_lines(capsys, monkeypatch):
    progress_at([0.1, 0.2, 0.3], monkeypatch)
    assert capsys.readouterr().err == ""
    progress_at([6, 7, 17], monkeypatch)
    assert capsys.readouterr().err == "Scoring: 25%\nScoring: 75%\n"


def test_progress_on_a_terminal_is_erased(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    progress_at([2], monkeypatch)
    drawn = capsys.readouterr().err
    assert "Scoring" in drawn and "50%" in drawn and drawn.endswith("\x1b[2K")
