"""What each command does, as a Python function. The command line parses their options and prints their results."""
