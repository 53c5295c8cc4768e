"""A package, so that the browser closes when these tests end: its event loop must not outlive them."""
