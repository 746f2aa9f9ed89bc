import re
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

from oddrow import DBSCAN, IsolationForest, LocalOutlierFactor
from tests.estimators.swap_classes import EXCEPTIONS

ROOT = Path(__file__).parents[2]
MODULES = ["ensemble.tests.test_iforest", "neighbors.tests.test_lof", "cluster.tests.test_dbscan"]
ESTIMATORS = [IsolationForest(n_estimators=10), LocalOutlierFactor(), DBSCAN()]  # test_lof checks novelty=True


def test_scikit_learns_own_tests_pass_on_our_classes():
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]
    command += ["-p", "tests.estimators.swap_classes", "--pyargs", *(f"sklearn.{name}" for name in MODULES)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.findall(r"(\d+) passed", done.stdout)[-1]) > 100
    assert all(f"::{name}" in done.stdout for name in EXCEPTIONS)  # they fail only where the classes were swapped


@pytest.mark.filterwarnings("ignore:n_neighbors .* is greater")
@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_the_migration_page_lists_every_exception():
    page = (ROOT / "docs" / "migrating.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`((?:test|check)_\w+)`", page)) == set(EXCEPTIONS)
