"""Example data sets bundled with regkit."""

from dataclasses import dataclass, replace
from pathlib import Path

from regkit.io.read import read_table
from regkit.locations import DATA_DIRECTORY
from regkit.messages import Message, _, build_unknown_name_error
from regkit.tables.table import Table


@dataclass(frozen=True)
class Example:
    """Metadata and default formulas of a bundled data set."""

    title: str
    description: Message
    credit: Message
    simple_formula: str
    formula: str
    # Default formula for penalised and component models.
    full_formula: str
    # The dashboard page that best demonstrates this data set.
    page: str


_BOOK_CREDIT = _("James, Witten, Hastie and Tibshirani, An Introduction to Statistical Learning")
_ISLP_CREDIT = _("{book}; from the ISLP package (BSD licence)", book=_BOOK_CREDIT)

EXAMPLES = {
    "advertising": Example(
        "Advertising",
        _("Sales of a product in 200 markets, with the TV, radio and newspaper budgets."),
        _BOOK_CREDIT,
        "Sales ~ TV",
        "Sales ~ TV + Radio + Newspaper",
        "Sales ~ .",
        "simple_regression",
    ),
    "auto": Example(
        "Auto",
        _("Fuel economy of 392 cars: a relation that a straight line misses."),
        _ISLP_CREDIT,
        "mpg ~ horsepower",
        "mpg ~ poly(horsepower, 2) + weight + year + C(origin)",
        "mpg ~ . - name",
        "multiple_regression",
    ),
    "credit": Example(
        "Credit",
        _("Card balances of 400 simulated customers, with categories and two near-identical predictors."),
        _ISLP_CREDIT,
        "Balance ~ Limit",
        "Balance ~ Income + Limit + Rating + Student",
        "Balance ~ .",
        "multiple_regression",
    ),
    "hitters": Example(
        "Hitters",
        _("Salaries of baseball players and 19 correlated statistics: a case for the LASSO."),
        _ISLP_CREDIT,
        "Salary ~ CRBI",
        "log(Salary) ~ Hits + Walks + Years + PutOuts + Division",
        "Salary ~ .",
        "regularization",
    ),
    "gasoline": Example(
        "Gasoline",
        _("Octane of 60 fuels and their spectra at 401 wavelengths: more columns than rows."),
        _("Kalivas (1997), as shipped in R's pls package"),
        "octane ~ nm1208",
        "octane ~ nm1208 + nm1362 + nm1634",
        "octane ~ .",
        "pcr_pls",
    ),
    "weather": Example(
        "Weather",
        _("A year of readings at Newark airport, with gaps and a wind of 1,048 mph: a case for curves."),
        _("Iowa Environmental Mesonet; from the nycflights13 package (CC0)"),
        "temp ~ pressure",
        "temp ~ ns(month, 4) + ns(hour, 3) + humid",
        "temp ~ .",
        "additive_model",
    ),
    "weekly": Example(
        "Weekly",
        _("Simulated data: three years of weekly sales, with the price and the spend on four channels."),
        _("Simulated for regkit. The true returns are 2.5 for tv, 4 for search, 1.5 for social, 0 for print"),
        "sales ~ search",
        "sales ~ tv + search + social + print + price",
        "sales ~ . - week",
        "marketing_mix",
    ),
    "gapminder": Example(
        "Gapminder",
        _("Life expectancy and income in 142 countries, every five years from 1952 to 2007: a panel."),
        _("Gapminder.org; from R's gapminder package (CC0)"),
        "life_expectancy ~ log(income)",
        "life_expectancy ~ log(income) + continent",
        "life_expectancy ~ log(income) + log(population) + continent + year",
        "multiple_regression",
    ),
}
DEFAULT_EXAMPLE = "advertising"


def get_example_path(name: str) -> Path:
    """Return the CSV path of the example `name` (case-insensitive), or raise `RegkitError`."""
    if name.lower() not in EXAMPLES:
        raise build_unknown_name_error(_("There is no example named {name}.", name=name), name, EXAMPLES)
    return DATA_DIRECTORY / f"{name.lower()}.csv"


def load_example(name: str = DEFAULT_EXAMPLE) -> Table:
    """Load a bundled example data set.

    Parameters
    ----------
    name : {"advertising", "auto", "credit", "hitters", "gasoline", "weather", "weekly", "gapminder"}
        Name of the data set, case-insensitive.

    Returns
    -------
    Table
        The data set, with its title as `name`.
    """
    return replace(read_table(get_example_path(name)), name=EXAMPLES[name.lower()].title)
