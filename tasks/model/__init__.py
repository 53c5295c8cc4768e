"""One model turn, within the budget."""
