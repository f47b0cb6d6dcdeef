"""Datasets, runs and the feature cache on disk."""
