"""Architecture: the module that proposes how the workflow could run better."""
