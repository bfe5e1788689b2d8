"""Read a file into a `Table`: load bytes, tokenise cells, detect the layout and each column's format."""

lazy from regkit.io.examples import DEFAULT_EXAMPLE, EXAMPLES, get_example_path, load_example
lazy from regkit.io.read import read_raw_cells, read_table

__all__ = ["DEFAULT_EXAMPLE", "EXAMPLES", "get_example_path", "load_example", "read_raw_cells", "read_table"]
