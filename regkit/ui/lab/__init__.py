"""The Lab page's experiments."""
