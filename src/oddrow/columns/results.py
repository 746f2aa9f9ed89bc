"""The columns that a scan adds to a table."""

from typing import TypedDict


class Result(TypedDict):
    """What a scan says of one row."""

    anomaly_score: float
    anomaly_p: float
    is_anomaly: bool
    top_column: str | None
    reason: str | None


RESULT_COLUMNS: dict[str, type] = {
    name: kind if isinstance(kind, type) else str for name, kind in Result.__annotations__.items()
}
