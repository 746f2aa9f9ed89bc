"""Files and frames in, a table out."""
