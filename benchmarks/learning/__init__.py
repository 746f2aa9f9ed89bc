"""What verdicts are worth, beside coniferest's active forests and two supervised learners."""
