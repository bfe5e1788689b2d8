"""The kinds of column. The command line reads them for its help, so this module imports no library."""

from typing import Literal

ColumnKind = Literal["number", "date", "category"]
