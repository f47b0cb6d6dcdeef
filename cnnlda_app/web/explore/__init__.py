"""The Explore page: set up a run and look into it."""
