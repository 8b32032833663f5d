"""Hypoglycemic events, episodes on a basal insulin, and their rates and costs, on Spark."""
