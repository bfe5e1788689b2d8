"""Version 2 of the stored format: the one that regkit writes, specified in docs/formats.md.

These classes define the format. When a runtime class changes, update the conversions, not the fields.
"""

from regkit.storage.version2.analysis import VERSION, LinkDocument
lazy from regkit.storage.version2.model import SavedDocument

__all__ = ["VERSION", "LinkDocument", "SavedDocument"]
