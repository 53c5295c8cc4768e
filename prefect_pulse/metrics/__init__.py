"""Reading exports, the goal check and the breakdown."""
