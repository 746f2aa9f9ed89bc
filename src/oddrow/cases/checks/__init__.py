"""The kinds of case. Each module has a ``find`` that follows ``cases.case.Check``."""
