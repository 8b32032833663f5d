"""spark-submit jobs/ite.py, with the options of `rwe run`."""

import sys

from rwe_spark.cli import main

if __name__ == "__main__":
    main(["run", "ite", *sys.argv[1:]])
