"""The contact sheet of a dataset's outlines, and the editor of one of them."""
