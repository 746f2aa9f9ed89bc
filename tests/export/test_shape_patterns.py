import random

import numpy as np
import pytest

from oddrow.columns.keys import KeyColumn
from oddrow.columns.masks import CONTENTS, EXACT, LENGTH, OUTLINE
from oddrow.export.onnx_graph import Graph
from oddrow.export.shape_patterns import Outline, shape_values
from tests.export.running import run_part


@pytest.mark.parametrize("level", [EXACT, OUTLINE, LENGTH, CONTENTS])
@pytest.mark.parametrize(("padded_to", "n_kept"), [(0, 0), (3, 0), (0, 3)])
def test_patterns_give_the_shapes_that_the_kernel_does(level, padded_to, n_kept):
    draw, key = random.Random(level), KeyColumn("code", "salt", level, padded_to, n_kept * (level != CONTENTS))
    pieces = [*"aaBb0177- .@?é東\ufffd\u00a0\t", ".0"]
    cells = ["".join(draw.choices(pieces, k=draw.randrange(6))) for _ in range(3000)] + [" N/A ", "null."]
    expected = np.array([key.value(cell) for cell in cells])
    outlines = {
        shape: Outline.of(cell, key.detail) for cell, shape in zip(cells[:80], expected, strict=False) if shape == shape
    }
    graph = Graph()
    found = run_part(graph, shape_values(graph, "cells", key, outlines), cells=np.array(cells, object))
    known = np.isin(expected, list(outlines)) | np.isnan(expected)
    np.testing.assert_array_equal(found[known], expected[known])
    assert not (np.isin(found[~known], list(outlines)) | np.isnan(found[~known])).any()
