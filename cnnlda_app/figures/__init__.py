"""Results as plotly figures. They are plain dicts, which skips plotly's slow validation."""
