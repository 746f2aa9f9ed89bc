"""Columns that compare a row with the earlier rows of its entity, such as its card: for a table, or as rows come."""

from oddrow.columns.history.arithmetic import history_values
from oddrow.columns.history.plan import HistoryPlan, plan_history

__all__ = ["HistoryPlan", "history_values", "plan_history"]
