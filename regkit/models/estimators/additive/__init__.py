"""The additive model: a curve for each column, and a few pairwise interactions."""
