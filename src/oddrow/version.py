"""The release that this source is."""

VERSION = "0.2.0.dev0"
