"""The spellings of R and patsy: translate those with an exact equivalent, and explain the others."""

import re

from regkit.messages import Message, _

_EQUIVALENT_FUNCTIONS = {
    "factor": "C",
    "as.factor": "C",
    **{
        f"{module}.{name}": name
        for module in ("np", "numpy")
        for name in ("log", "log10", "log1p", "sqrt", "exp", "abs", "sin", "cos", "round")
    },
    "np.where": "ifelse",
    **dict.fromkeys(("pmin", "np.minimum"), "min"),
    **dict.fromkeys(("pmax", "np.maximum"), "max"),
    "is.na": "is_missing",
}
_ALTERNATIVES = {
    name: spelling
    for names, spelling in {
        ("Treatment", "relevel", "contr.treatment"): 'C(x, reference="level")',
        ("bs", "cr", "s", "rcs", "splines.ns"): "ns(x, 4)",
        ("scale", "standardize"): "I((x - 10) / 2)",
        ("center",): "I(x - 10)",
        ("np.power", "np.square", "pow"): "I(x^2)",
        ("log2", "np.log2"): "I(log(x) / log(2))",
        ("interaction",): "a:b",
        ("Q",): "`a b`",
    }.items()
    for name in names
}


def translate_function(name: str) -> str:
    """Return regkit's name for the function `name` of R or NumPy, or else `name`."""
    return _EQUIVALENT_FUNCTIONS.get(name, name)


def explain_function(name: str) -> Message | None:
    """Return what to write in place of the function `name` of R or patsy; None if it is not one."""
    if name == "offset":
        return _("There is no offset(). Subtract the offset from the response, as in I(y - x) ~ z.")
    if name in _ALTERNATIVES:
        return _("There is no {name}(). Write it as in {example}.", name=name, example=_ALTERNATIVES[name])
    return None


def explain_syntax(text: str, position: int) -> Message | None:
    """Return what to write in place of R's notation at `position`, where parsing `text` failed, or None."""
    if text.startswith("|", position) and text[:position].rstrip().endswith("1"):
        return _("There are no random effects. For one intercept for each level of g, write y ~ x | g.")
    if re.match(r",\s*raw\s*=", text[position:]):
        return _("poly always gives raw powers. Remove the argument raw.")
    return None
