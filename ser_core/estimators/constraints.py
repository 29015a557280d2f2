"""Validation of parameter values. Imports only the standard library."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from ser_core.errors import SerError


@dataclass(frozen=True)
class Interval:
    """The finite numbers from `low` to `high` inclusive; only integers if `integer` is set."""

    low: float
    high: float
    integer: bool = False

    def __contains__(self, value: object) -> bool:
        if isinstance(value, bool) or not isinstance(value, Integral if self.integer else Real):
            return False
        return bool(self.low <= value <= self.high) and value not in (-math.inf, math.inf)  # type: ignore[operator]

    def __str__(self) -> str:
        kind = "an integer" if self.integer else "a number"
        if self.high == math.inf:
            return f"{kind} of at least {self.low:,}"
        return f"{kind} from {self.low:,} to {self.high:,}"


def validate_range(
    name: str, value: object, low: float, high: float, *, integer: bool = False
) -> None:
    """Raise `SerError` unless `value` is a finite number in a closed interval.

    Parameters
    ----------
    name
        Setting name for the error message.
    value
        Value to check. NaN, booleans and non-numeric types are invalid.
    low, high
        Inclusive bounds. `high` may be infinite.
    integer
        Accept only integer types.
    """
    validate_options(name, value, (Interval(low, high, integer),))


def validate_options(name: str, value: object, options: tuple[Interval | str | None, ...]) -> None:
    """Raise `SerError` unless `value` matches one of `options`.

    Parameters
    ----------
    name
        Setting name for the error message.
    value
        Value to check.
    options
        Valid intervals and literal values.
    """
    for option in options:
        if isinstance(option, Interval):
            if value in option:
                return
        elif isinstance(value, type(option)) and value == option:
            return
    expected = " or ".join(
        repr(option) if isinstance(option, str) else str(option) for option in options
    )
    actual = value if isinstance(value, Real) else repr(value)
    raise SerError(f"The setting '{name}' must be {expected}, not {actual}")
