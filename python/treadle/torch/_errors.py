"""What the back end raises, and warns of."""

from treadle._capi import Error


class UnsupportedError(Error):
    """The program has something that Treadle cannot compile."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "UNIMPLEMENTED")


class OutOfRangeError(Error, IndexError):
    """Eager PyTorch raises an IndexError for some ops and a RuntimeError for others, so this is both."""


class FallbackWarning(UserWarning):
    """An op runs in eager PyTorch, between compiled parts."""
