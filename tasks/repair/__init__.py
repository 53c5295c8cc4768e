"""Proving a patch, and putting it to use."""
