"""Errors that name a cause the user can fix."""


class RegretNetError(ValueError):
    """A setting, method, report or file that the package cannot work with."""


class CheckpointError(RegretNetError):
    """A checkpoint that is missing, damaged or from another run."""
