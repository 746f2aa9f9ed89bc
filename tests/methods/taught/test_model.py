import dataclasses

import array_api_strict
import numpy as np
import polars as pl
import pytest

import oddrow
from oddrow.errors import OddrowError
from oddrow.methods.taught import trees
from oddrow.methods.taught.signals import findings
from oddrow.tables.read.opening import read_table
from tests.feedback.ledger import ledger, scheme, with_amount

ROWS = pl.concat([ledger(), with_amount(ledger(20, seed=3), 4000).with_columns(vendor=pl.lit("Newco"))])


def taught(verdicts):
    fitted = oddrow.Detector().fit(ROWS[:1500]).learn(ROWS[-210:-10], verdicts).fitted_
    extremes = [with_amount(ROWS[-5:], amount) for amount in (0, -1e300, 1e300, 5e-324, 40_000)]
    return fitted.model, fitted.layout.values(read_table(pl.concat([ROWS[-700:], *extremes])))


@pytest.fixture(scope="module")
def model():
    return taught(scheme(ROWS[-210:-10]))[0]


@pytest.mark.parametrize("verdicts", [scheme(ROWS[-210:-10]), [0] * 200, [1] * 200])
def test_the_kernels_agree_with_the_reference(verdicts):
    (model, values), xp = taught(verdicts), array_api_strict
    found, scores = findings(model.untaught, values), model.score(values)
    assert np.allclose(model.reference(xp, xp.asarray(values), xp.asarray(found)), scores, rtol=1e-12, atol=0)
    assert np.isclose(model.reference(np, values[:700]), scores[:700], atol=1e-3).mean() > 0.98
    assert np.array_equal(model.score(np.ascontiguousarray(values[::-3])), scores[::-3])


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def test_parts_that_would_lead_a_kernel_astray_are_refused(model):
    model.check()
    splits, scales = model.trees.splits, model.signals.of_values
    damaged = [
        dataclasses.replace(model.trees, splits=changed(splits, (0, trees.INSIDE), 0)),
        dataclasses.replace(model.trees, splits=changed(splits, (0, trees.OUTSIDE), trees.LEAF - 1)),
        dataclasses.replace(model.trees, starts=model.trees.starts[:-1]),
        dataclasses.replace(
            model, trees=dataclasses.replace(model.trees, splits=changed(splits, (0, trees.SECOND), 999))
        ),
        dataclasses.replace(model, cleared=dataclasses.replace(model.cleared, signals=model.cleared.signals + 999)),
        dataclasses.replace(model.cleared, lows=model.cleared.lows[1:]),
        dataclasses.replace(model.slots, starts=model.slots.starts + 1),
        dataclasses.replace(scales, knots=scales.knots[:, :-1]),
        dataclasses.replace(model, n_added=0),
    ]
    for part in damaged:
        with pytest.raises(OddrowError):
            part.check()
