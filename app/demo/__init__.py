"""The sample workflow."""
