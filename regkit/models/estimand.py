"""The feature of the response's conditional distribution that an estimator fits."""

from typing import Literal

from regkit.messages import Message, _

# A number is a quantile. "typical" is the centre of the rows that a robust fit retains.
type Estimand = Literal["mean", "typical"] | float


def qualify_response(response: str, estimand: Estimand) -> Message | str:
    """Return `response` for a sentence about a change in it, with the quantile if `estimand` is one."""
    if isinstance(estimand, str):
        return response
    if estimand == 0.5:
        return _("{response} at the median", response=response)
    return _("{response} at the {quantile:6} quantile", response=response, quantile=estimand)
