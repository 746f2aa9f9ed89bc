"""The table of methods. To add one, write its model and its fit, and add a row to ``METHODS``.

It imports none of them, so that the command line can list them at once.
"""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Method(NamedTuple):
    title: str
    function: str  # as "module:name"; it takes a Layout, a Population, the seed and the settings, and returns a Fit
    defaults: Mapping[str, Any]  # every setting that it takes; None leaves one to the data
    needs_all_rows: bool = False  # at once, so that a file cannot be streamed for its fit
    widen: str = ""  # as "module:name"; from (layout, table, values, census) to a layout and values with more columns

    def load(self) -> Callable[..., Any]:
        """Import the method, and return its fit."""
        return pkgutil.resolve_name(self.function)

    def fit(self, *arguments: Any, **settings: Any) -> Any:
        return self.load()(*arguments, **settings)


_CLASSIC = "oddrow.methods.classic.fit"
_STEERING = dict.fromkeys(["weight", "only_high", "only_low"])
_FOREST = {"trees": 100, "sample_size": 256}
_DISTANCE = {"metric": "euclidean", "scale": "robust"}
METHODS = {
    "auto": Method(
        "the default detector",
        "oddrow.methods.auto.fit:fit_default_method",
        _STEERING,
        widen="oddrow.columns.layout:add_keys",
    ),
    "forest": Method("Isolation Forest", f"{_CLASSIC}:fit_forest_method", _FOREST),
    "robust": Method("noise-robust Isolation Forest", f"{_CLASSIC}:fit_robust_method", _FOREST),
    "extended": Method(
        "Extended Isolation Forest", f"{_CLASSIC}:fit_forest_method", {**_FOREST, "extension_level": "full"}
    ),
    "lof": Method("Local Outlier Factor", f"{_CLASSIC}:fit_lof_method", {"k": None, **_DISTANCE}, needs_all_rows=True),
    "dbscan": Method(
        "DBSCAN", f"{_CLASSIC}:fit_dbscan_method", {"eps": None, "min_samples": None, **_DISTANCE}, needs_all_rows=True
    ),
}
