"""Running a step, and collecting the evidence."""
