"""Estimators that map features to an embedding, in the manner of scikit-learn."""
