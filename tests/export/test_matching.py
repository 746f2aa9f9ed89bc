import random

import numpy as np
import pytest

from oddrow.columns.column import UNSEEN
from oddrow.export.matching import UNDECIDED, text_values
from oddrow.export.onnx_graph import Graph
from oddrow.tables.cells.words import category_key
from tests.export.running import run_part

KNOWN = ["In Store", "742", "-7", "1.5", "0", "Zürich", "Straße", "МОСКВА", "O'Neil", "a.", ".", "東京", "n/a", ""]  # noqa: RUF001


def looked_up(known, cells):
    graph, cells = Graph(), np.array(cells, object)
    matrix = text_values(graph, [("other", {"742": 99.0}), ("cells", {one: float(n) for n, one in enumerate(known)})])
    codes = {category_key(one): n for n, one in enumerate(known)}
    found = run_part(graph, graph.add("Gather", matrix, 1, axis=1), cells=cells, other=cells[::-1].copy())
    return found, np.array([codes.get(category_key(cell), UNSEEN) for cell in cells])


def test_cells_match_as_they_do_in_python():
    spaced = ["  in \t STORE. ", "in\u00a0store", "In Store..", "instore", "\ufeffin" + " " * 30 + "store\r\n"]
    accented = ["ZÜRICH", "zu\u0308rich", "ZU\u0308RICH", "Zurich", "STRASSE", "strasse", "москва", "o\u2019neil"]
    numbers = ["0742", "742.0", "742,00", "742.000", "7420", "-007.", "\u22127", "01.50", "1.500", "000", "0" * 40]
    new = ["Übersee", "大阪", "Café", "Самара", "🙂", "A", "A..", "..", " N/A ", "  "]
    found, expected = looked_up(KNOWN, [*KNOWN, *spaced, *accented, *numbers, *new])
    np.testing.assert_array_equal(found, expected)


def test_random_text_is_never_matched_wrongly():
    draw = random.Random(0)
    pieces = [*"00017-.., aAsSßüÜu\u0308\u00a0\t\u2013\u200b", "ſ", "１", "²", "ﬁ", "İ", "\x02", "\x03"]  # noqa: RUF001
    cells = ["".join(draw.choices(pieces, k=draw.randrange(6))) for _ in range(6000)]
    known = list({category_key(cell): cell for cell in cells[:600] if max(cell, default="") < "\u0100"}.values())
    found, expected = looked_up(known, cells)
    is_plain = np.array([cell.isascii() and cell.isprintable() for cell in cells])
    assert ((found == expected) | ((found == UNDECIDED) & ~is_plain)).all()
    assert (found >= 0).sum() > 1500


@pytest.mark.parametrize(("known", "is_decided"), [(["in"], False), (["in", "\uff29\uff2e\uff2e"], True)])
def test_wide_letters_are_decided_where_training_had_them(known, is_decided):
    (found,), (expected,) = looked_up(known, ["\uff29\uff2e"])
    assert (found, expected) == (0 if is_decided else UNDECIDED, 0)
