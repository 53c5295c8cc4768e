"""Plan Drift: the module that keeps the plan wired together."""
