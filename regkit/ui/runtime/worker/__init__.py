"""Worker processes, which run the long computations of a shared server outside its GIL."""
