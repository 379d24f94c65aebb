"""From any dataset's tables to the cohort: splits, pairs, labels, and an account of what is left out."""
