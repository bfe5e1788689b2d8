"""Families of models indexed by a penalty or a number of components."""
