"""Errors that a user can act on. The commands print them as one line, with no traceback."""


class MticaError(Exception):
    """Base class; the message names the cause."""


class InputError(MticaError):
    """A setting, file or answer is wrong, or past a stated limit.

    It is not a ValueError, which pydantic would wrap in an error of its own.
    """


class SolverError(MticaError):
    """A solver hung, failed, gave an infeasible answer or could not prove what was asked."""
