"""spark-submit jobs/benefit_risk.py, with the options of `rwe run`."""

import sys

from rwe_spark.cli import main

if __name__ == "__main__":
    main(["run", "benefit-risk", *sys.argv[1:]])
