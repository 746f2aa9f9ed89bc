import sqlite3

import pytest

from oddrow.errors import OddrowError
from oddrow.review import store
from oddrow.review.store import Store


def test_another_connection_sees_each_action_as_soon_as_it_returns(tmp_path):
    first, second = Store(tmp_path / "v"), Store(tmp_path / "v")
    before = second.others_version()
    kept, undone = first.add("row", "verdict", "fine", ["a", "b"]), first.add("row", "verdict", "confirmed", ["a"])
    assert second.others_version() != before and second.actions("row") == [kept, undone]
    second.undo(undone.id)
    assert first.actions("row") == [kept] and first.actions("case") == []
    assert [path.name for path in tmp_path.iterdir()] == ["v"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("CREATE TABLE books (title)", "something other than verdicts"),
        (f"CREATE TABLE later (x); PRAGMA application_id = {store._APPLICATION}; PRAGMA user_version = 9", "newer"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_refused_and_left_alone(script, cause, tmp_path):
    path = tmp_path / "v"
    sqlite3.connect(path).executescript(script) if script else path.write_text("my notes\n" * 50)
    before = path.read_bytes()
    with pytest.raises(OddrowError, match=cause):
        Store(path)
    assert path.read_bytes() == before
