"""Columns that compare a row with the earlier rows of its entity, such as its card: for a table, or as rows come."""

from oddrow.columns.history.plan import HistoryPlan, plan_history
from oddrow.columns.history.states import history_values

__all__ = ["HistoryPlan", "history_values", "plan_history"]
