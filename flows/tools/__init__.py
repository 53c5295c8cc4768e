"""What a model can do in a review, as plain typed functions."""
