"""The vector search, for the four common metrics.

A kd-tree orders the locations. Sixteen queries walk it together, one a vector lane, and filter locations by a cheap
32-bit *key* that bounds the distance. Only the few that pass get their distance in float64, from one function, so every
code path agrees on it to the bit.
"""
