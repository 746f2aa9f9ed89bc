from dataclasses import replace

import numpy as np
import pytest

from oddrow import OddrowError
from oddrow.density.lof import fit_lof
from oddrow.density.noise import fit_dbscan

X = np.random.default_rng(0).normal(size=(30, 2))
SHARED = [{"rows": X[:-1]}, {"rows": X[:, :0]}, {"rows": X * np.inf}, {"metric": "canberra"}]


@pytest.mark.parametrize("damage", [*SHARED, {"ks": (30,)}, {"ks": (3, 4)}, {"mean_reaches": -np.ones((1, 30))}])
def test_a_damaged_lof_model_is_refused(damage):
    with pytest.raises(OddrowError):
        replace(fit_lof(X, 3), **damage).check()


@pytest.mark.parametrize("damage", [*SHARED, {"eps": np.nan}, {"min_samples": 0}, {"weights": np.ones(30, int)}])
def test_a_damaged_dbscan_model_is_refused(damage):
    with pytest.raises(OddrowError):
        replace(fit_dbscan(X, 1, 3), **damage).check()
