"""Run spec → features → embedding → scores → stored run, for every front end."""
