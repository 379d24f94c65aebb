"""A loaded bundle at work."""
