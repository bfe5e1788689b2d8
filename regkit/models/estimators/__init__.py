"""One module or package for each estimation method."""
