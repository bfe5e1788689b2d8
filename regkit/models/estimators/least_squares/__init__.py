"""Least-squares fitting, covariance estimators and result tables."""
