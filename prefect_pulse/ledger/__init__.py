"""The one database that holds the truth. Each function that changes it is one transaction."""
