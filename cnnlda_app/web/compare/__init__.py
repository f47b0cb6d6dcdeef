"""The Compare page: sweep the layers of networks, and set runs side by side."""
