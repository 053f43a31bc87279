"""Errors whose message is meant for the user."""


class ReelseekError(Exception):
    """The base of every error that Reelseek raises on purpose."""


class UsageError(ReelseekError):
    """The request, or a setting, cannot be right."""


class NotFoundError(UsageError):
    """No such video, or nothing in the library to search."""


class ForbiddenError(UsageError):
    """The server's settings do not allow it."""


class ConflictError(UsageError):
    """It cannot be done to a job in its present state, or the name is taken."""


class InputError(ReelseekError):
    """A video, subtitle or metadata file cannot be read."""


class DecoderError(InputError):
    """The process that was reading a file crashed or hung."""


class ModelError(ReelseekError):
    """A model cannot be had, or is not the one that the library was built with."""


class StorageError(ReelseekError):
    """The library cannot be opened or written."""


class VectorIndexError(StorageError):
    """The vector index cannot be reached. The catalog is whole, and the index catches up from it later."""


class DeadlineError(ReelseekError):
    """A search was not finished in the time that it is allowed."""
