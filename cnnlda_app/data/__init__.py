"""Images, tables, relations, splits and the built-in datasets."""
