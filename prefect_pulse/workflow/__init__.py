"""The owner's folder and its three files."""
