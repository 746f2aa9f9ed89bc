"""Why a row is odd: as a record, and in words."""
