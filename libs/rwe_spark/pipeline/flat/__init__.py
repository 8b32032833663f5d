"""The flat-file commands, each as one function. None starts a JVM."""

from rwe_spark.pipeline.flat.benefit_risk import benefit_risk_file
from rwe_spark.pipeline.flat.ite import ite_file
from rwe_spark.pipeline.flat.nma import nma_file
from rwe_spark.pipeline.flat.notes import notes_file
from rwe_spark.pipeline.flat.phenotype import phenotype_file
from rwe_spark.pipeline.flat.rank import rank_file
from rwe_spark.pipeline.flat.score import score_file
