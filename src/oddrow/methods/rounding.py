"""How much a number may change on its way through a float32, which is no change to the user."""

import numpy as np


def float32_error(value: float) -> float:
    """The distance to the float32 nearest to ``value``, or to the short decimal that this float32 stands for."""
    if abs(value) > np.finfo(np.float32).max.item():
        return 0.0
    narrow = np.float32(value)
    return max(abs(float(narrow) - value), abs(float(str(narrow)) - value) if float(narrow) == value else 0)
