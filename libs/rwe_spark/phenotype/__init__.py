"""Phenotype algorithms on Spark: gold standards, sparse features, training and scoring."""
