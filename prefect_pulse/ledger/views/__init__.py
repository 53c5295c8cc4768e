"""What owners and models read, bounded whatever the age of the workflow."""
