"""Failures that are shown as a message, never as a traceback."""


class EpicalError(Exception):
    """Something outside the user's call went wrong. Exit status 1."""


class UsageError(EpicalError):
    """A wrong call, task file or input. Exit status 2."""


class StateError(EpicalError):
    """Stored state is damaged, missing, or from a newer release."""


def missing_extra(what: str, extra: str) -> UsageError:
    return UsageError(f"{what} needs the {extra} extra. In Epical's folder, run: pip install '.[{extra}]'")
