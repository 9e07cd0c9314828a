"""The audit, which knows an auction only as a function."""
