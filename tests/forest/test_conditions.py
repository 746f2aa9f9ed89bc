import re

import numpy as np
import pandas as pd
import pytest

import oddrow


@pytest.fixture(scope="module")
def frame():
    values = np.random.default_rng(0).normal(size=(200, 3)) * [500, 1e-9, 30] + [1.7e9, 0, -80]
    return pd.DataFrame(values, columns=["when", "tiny", "amount"])


@pytest.mark.parametrize("level", [0, 1, "full"])
def test_conditions_select_the_rows_of_the_leaf(frame, level):
    forest = oddrow.IsolationForest(n_estimators=8, extension_level=level, random_state=0).fit(frame)
    paths = forest.row_paths(frame.iloc[4])
    assert paths == forest.row_paths(frame.iloc[[4]])
    assert np.mean([path.length for path in paths]) == pytest.approx(forest.path_length(frame)[4])
    for path in paths:
        selected = frame.query(" and ".join(path.conditions))
        assert 4 in selected.index
        assert len(selected) == path.leaf_rows


def test_a_tree_lists_every_node_under_its_parent(frame):
    forest = oddrow.IsolationForest(n_estimators=2, random_state=0).fit(frame)
    title, *lines = forest.tree_text(1).splitlines()
    assert title == "tree 1: 200 rows"
    assert len(lines) == len(forest.forest_.left) - forest.forest_.roots[1] - 1
    conditions = []
    for line in lines:
        condition, count = re.fullmatch(r"[| ]+(.*): (\d+) row.*", line).groups()
        conditions[line.count("|") - 1 :] = [condition]
        assert len(frame.query(" and ".join(conditions))) == int(count)


def test_wording_without_names():
    forest = oddrow.IsolationForest(n_estimators=1).fit([[0, 5], [1, 5]])
    assert re.fullmatch(r"x0 > [\d.e-]+: 1 row, path length 1.00", str(forest.row_paths([1, 5])[0]))
    with pytest.raises(oddrow.OddrowError, match="from 0 to 0"):
        forest.tree_text(1)
    with pytest.raises(oddrow.OddrowError, match="one row at a time"):
        forest.row_paths(np.eye(2))


@pytest.mark.parametrize("span", [1000, 10**15])
def test_nanosecond_timestamps_are_written_in_full(span):
    ticks = 1_700_000_000_000_000_000 + np.random.default_rng(0).choice(span, 50, replace=False)
    forest = oddrow.IsolationForest(n_estimators=8, random_state=0).fit(ticks[:, None])
    for path in forest.row_paths(ticks[:1]):
        left = ticks.tolist()
        for condition in path.conditions:
            sign, limit = re.fullmatch(r"x0 (<=|>) (\d{19})\.?\d*", condition).groups()
            left = [tick for tick in left if (tick > int(limit)) == (sign == ">")]
        assert ticks[0] in left and len(left) == path.leaf_rows
