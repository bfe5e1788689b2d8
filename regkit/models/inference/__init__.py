"""Inference for least-squares fits: hypothesis tests, importance, effects and plain-language findings."""
