"""Reading exports, the goal check, the breakdown and effects."""
