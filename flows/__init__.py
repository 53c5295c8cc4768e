"""The pass, its four modules, normal runs and applied answers."""
