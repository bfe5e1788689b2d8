"""Export an analysis as a report, as tables, as a script or as a saved file. `registry` lists the formats."""
