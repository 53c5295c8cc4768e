"""Reading a metric from a file, as analytics tools export it."""
