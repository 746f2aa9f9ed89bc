"""Moved; delete this file once nothing imports it."""

from oddrow.density.noise import DbscanModel, dbscan_scores, fit_dbscan

__all__ = ["DbscanModel", "dbscan_scores", "fit_dbscan"]
