"""Audits a ledger: finds the schemes that no single row shows, and ranks them as cases."""
