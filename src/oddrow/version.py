"""The release that this source is."""

VERSION = "0.1.0"
