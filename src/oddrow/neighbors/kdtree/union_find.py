"""Disjoint sets that several threads can join at once.

``parents[i] <= i``, and a root is its own parent. Roots are linked by compare-and-swap; any other write only shortens
a path, so it is harmless whichever thread's lands.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from oddrow.runtime.jit import inlined


@intrinsic
def _link_if_root(_: Any, parents: Any, root: Any, parent: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        slot = builder.gep(context.make_array(parents)(context, builder, args[0]).data, [args[1]])
        return builder.extract_value(builder.cmpxchg(slot, args[1], args[2], "seq_cst"), 1)

    return types.boolean(parents, parents.dtype, parents.dtype), emit


@inlined
def find(parents: np.ndarray, member: Any) -> Any:
    at = np.uint32(member)
    while True:
        parent = parents[at]
        grandparent = parents[np.uint32(parent)]
        if parent == grandparent:
            return parent
        parents[at], at = grandparent, np.uint32(grandparent)


@inlined
def union(parents: np.ndarray, first: Any, second: Any) -> Any:
    """Join two members' sets, and return the root."""
    while True:
        first, second = find(parents, first), find(parents, second)
        if first == second or _link_if_root(parents, max(first, second), min(first, second)):
            return min(first, second)
