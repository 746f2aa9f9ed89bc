"""A few words for each kind of reason, to head a group of them."""

# A kind that is not here reads well enough as it is.
_TITLES = {
    "burst": "many in a short time",
    "combination": "odd combination",
    "difference": "unlike its history",
    "filled": "usually empty",
    "first": "new to its history",
    "formula": "does not add up",
    "gap": "odd timing",
    "hour": "odd hour",
    "like_reviewed": "like reviewed rows",
    "match": "does not match",
    "order": "out of order",
    "peers": "unlike its peers",
    "ratio": "unlike its history",
    "shape": "odd format",
    "time_gap": "odd delay",
    "weekday": "odd weekday",
}


def title(kind: str) -> str:
    return _TITLES.get(kind, kind.replace("_", " "))
