"""What an owner sets up in Prefect."""
