"""The names and labels of the covariance estimators, importable without SciPy."""

from regkit.messages import _

COVARIANCES = {
    "classical": _("Classical"),
    "hc0": _("Robust (HC0)"),
    "hc1": _("Robust (HC1)"),
    "hc2": _("Robust (HC2)"),
    "hc3": _("Robust (HC3)"),
    "cluster": _("Clustered"),
    "cr2": _("Clustered (CR2)"),
    "hac": _("Newey-West"),
    "hac_rows": _("Newey-West (table order)"),
    "bootstrap": _("Wild bootstrap"),
}
WEIGHT_TYPES = {"precision": _("Precision"), "frequency": _("Frequency"), "sampling": _("Sampling")}
CLUSTERED_KINDS, NEWEY_WEST_KINDS = ("cluster", "cr2"), ("hac", "hac_rows")
