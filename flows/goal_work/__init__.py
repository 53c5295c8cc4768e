"""Goal Work: the module that works toward the owner's goal."""
