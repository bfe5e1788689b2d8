"""The additive model: penalised curves and pairwise surfaces, with variances chosen by the evidence."""
