"""Panels of the Compare page, and the sidebar control that saves a named model."""
