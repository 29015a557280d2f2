"""Exceptions whose messages are shown to users."""


class SerError(ValueError):
    """Invalid input or configuration. The message is one line and names the cause."""


class AudioError(SerError):
    """A recording cannot be decoded or analyzed."""


class FallbackWarning(UserWarning):
    """The default model is unavailable, so another one answers."""
