"""The Datasets page: upload, map, inspect and edit."""
