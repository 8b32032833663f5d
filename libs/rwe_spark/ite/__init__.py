"""Individual treatment effects on Spark."""
