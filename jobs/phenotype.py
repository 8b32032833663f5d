"""spark-submit jobs/phenotype.py, with the options of `rwe run`."""

import sys

from rwe_spark.cli import main

if __name__ == "__main__":
    main(["run", "phenotype", *sys.argv[1:]])
