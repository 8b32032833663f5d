"""Benefit against harms for each stratum's regimens, on Spark."""
