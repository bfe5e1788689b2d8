"""Infer a column's kind and format from its cell texts, and parse the cells."""
