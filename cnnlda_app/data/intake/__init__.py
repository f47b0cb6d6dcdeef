"""From files as people keep them to labelled images: one importer for every front end."""
