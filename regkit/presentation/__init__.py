"""Turn a result into sections of text, tables and charts.

The page, the report, the table exports, the notebook and the terminal render these sections. They derive from
what a model offers, never from its method's name.
"""
