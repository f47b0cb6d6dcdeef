"""What can be concluded from a stored run: intervals, tests and trees, and their export."""
