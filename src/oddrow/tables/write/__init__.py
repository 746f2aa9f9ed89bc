"""Results out to files, whole or not at all."""
