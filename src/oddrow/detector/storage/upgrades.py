"""Brings an old model file's tree up to today's format, one step at a time.

A step uses no class or constant of the package: it writes out what its format meant, so that it never changes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

_FORMAT_1_TAGS = {
    "Calibration": "calibration/1",
    "Column": "column/1",
    "ColumnScales": "scales/1",
    "Cut": "cut/1",
    "DbscanModel": "dbscan/1",
    "DistanceModel": "distance-method/1",
    "Encoder": "encoder/1",
    "EntityHistory": "history/1",
    "Features": "features/1",
    "FittedDetector": "detector/1",
    "Forest": "forest/1",
    "ForestModel": "forest-method/1",
    "HistoryPlan": "history-plan/1",
    "Layout": "layout/1",
    "LofModel": "lof/1",
    "Profile": "profile/1",
    "References": "references/1",
    "Scaling": "forest-scaling/1",
    "Schema": "schema/1",
    "Unused": "unused/1",
}
# What format 1 left to the source code.
_FORMAT_1_CONSTANTS: dict[str, dict[str, Any]] = {
    "Features": {"linear_up_to": 2.0},
    "HistoryPlan": {"fewest_earlier": 3},
    "Profile": {"levels": [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99]},
}


def _node(tag: str, **fields: Any) -> dict[str, Any]:
    return {"type": tag, "fields": fields}


def _from_format_1(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_from_format_1, node))
    if not isinstance(node, dict):
        return node
    name, fields = node["type"], node["fields"]
    if name == "DefaultModel":
        return _as_components(fields["auto"]["fields"])
    fields = {key: _from_format_1(value) for key, value in fields.items()}
    return _node(_FORMAT_1_TAGS[name], **fields, **_FORMAT_1_CONSTANTS.get(name, {}))


def _as_components(auto: dict[str, Any]) -> dict[str, Any]:
    """Format 1's default method had three fixed parts, whose scales shared arrays, and limits for constant columns."""
    parts, threshold = auto["witnesses"]["fields"], auto["threshold"]

    def component(tag: str, place: int, n_features: int, weight: float, **fields: Any) -> dict[str, Any]:
        scale = {"centre": auto["medians"].item(place), "spread": auto["spreads"].item(place), "weight": weight}
        return _node(tag, **scale, usual_parts=np.array(auto["usual_parts"][place, :n_features]), **fields)

    def distance(place: int, references: dict[str, Any]) -> dict[str, Any]:
        n_features = len(references["fields"]["weights"])
        return component(
            "auto-distance/1", place, n_features, 0.1, references=_from_format_1(references), knee=threshold
        )

    cells = {"floors": parts["cell_floors"], "slopes": parts["cell_slopes"], "empty_surprise": 3.0}
    cells |= {"empties": parts["empties"], "usual_empties": parts["usual_empties"]}
    cells["facts"] = np.arange(len(parts["cell_floors"]), dtype=np.int64)
    constants = {"limits": auto["guard_limits"], "weights": np.ones_like(auto["guard_limits"])}
    components = [
        distance(0, parts["core"]),
        distance(1, parts["neighbours"]),
        component("auto-cells/1", 2, len(parts["cell_floors"]), 0.0, **cells),
        _node("auto-constants/1", **constants, jump=threshold, decides=True),
    ]
    return _node("auto/1", features=_from_format_1(auto["features"]), components=components, lead_weight=0.8)


# The first step takes format 1 to format 2, and so on.
UPGRADES: tuple[Callable[[Any], Any], ...] = (_from_format_1,)
