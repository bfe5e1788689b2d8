"""The model frame of a partitioned table."""
