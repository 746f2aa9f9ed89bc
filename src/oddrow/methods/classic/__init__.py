"""The published algorithms as methods: the forests, LOF and DBSCAN."""
