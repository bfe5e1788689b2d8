"""The R code of the expression functions that R names or defines otherwise."""

from collections.abc import Sequence

# The `format` code of each date part.
_DATE_CODES = {"year": "%Y", "month": "%m", "day": "%d", "weekday": "%u", "week": "%V", "yearday": "%j"}
_NAMES = {"min": "pmin", "max": "pmax"}


def format_date_part(function: str, column: str) -> str:
    """Return the part `function` of the R vector `column`, whose texts start with the local date."""
    if function == "quarter":
        return f"ceiling({format_date_part('month', column)} / 3)"
    if function == "hour":
        return f'as.numeric(substr(paste(substr({column}, 1, 13), "00"), 12, 13))'
    return f'as.numeric(format(as.Date(substr({column}, 1, 10)), "{_DATE_CODES[function]}"))'


def format_numeric_call(function: str, arguments: Sequence[str]) -> str:
    if function == "pi":
        return "base::pi"
    if function == "is_missing":
        return f"as.numeric(is.na({arguments[0]}))"
    return f"{_NAMES.get(function, function)}({', '.join(arguments)})"
