"""The ways in. They are thin, and share one set of owner actions."""
