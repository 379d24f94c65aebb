"""Objectives, batches, the loop and resume."""
