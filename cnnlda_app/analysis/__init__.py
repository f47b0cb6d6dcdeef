"""Scores and statistics of an embedding."""
