"""From any number to the specimens: the sheet that opens on a click or a lasso."""
