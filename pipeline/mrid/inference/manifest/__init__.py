"""Predicting every study of a manifest."""
