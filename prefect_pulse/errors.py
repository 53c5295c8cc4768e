"""Errors whose message names the place, the cause and the remedy."""


class PulseError(Exception):
    """Something went wrong that the owner can understand from the message alone."""


class InputError(PulseError):
    """A file or an argument is wrong. Trying again cannot help until it changes."""


class Cancelled(Exception):
    """The owner cancelled the flow run. It is no PulseError, so that nothing takes it for a refusal and goes on."""


class Refused(InputError):
    """The request was understood, and a rule forbids it."""
