"""Learning from an analyst's verdicts, and measuring what they are worth."""
