"""Saved analyses and links: schemas, validation and replay."""
