"""The figure builders, wrapped to return Plotly figures. Each module imports only its own models."""
