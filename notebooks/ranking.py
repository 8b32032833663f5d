# %% [markdown]
# # Ranking regimens
# Generate a small population's claims, run the study, and compare the ranking with the planted effects.

# %%
from pathlib import Path

import pandas as pd

from rwe_spark.explorer.options import recommend
from rwe_spark.lake.session import spark_session
from rwe_spark.pipeline.flat import rank_file
from rwe_spark.pipeline.jobs import run_jobs
from rwe_spark.settings import load_settings
from rwe_spark.synth.write import synthesise

spark = spark_session()  # in a notebook that has a session, this is that session
claims = Path("out/tutorial/claims")
synthesise(spark, claims, patients=6000, unrelated=10, screened=0)

# %%
run = run_jobs(load_settings(values={"site.input": str(claims), "site.out": "out/tutorial"}), ["rank"], spark)
print(run.results["attrition"])

# %%
truth = pd.read_csv(claims / "truth/effects.csv").rename(columns={"effect": "truth"})
best = run.results["rankings"].merge(truth).query("stratum == 'A' and rank <= 5")
print(best[["treatment", "effect", "lower", "upper", "truth"]])

# %% [markdown]
# The same method takes any table that fits in memory. Here it is given the snapshots without their
# prior regimen, a confounder that the paper leaves out.

# %%
snapshots = spark.read.format("delta").load(str(run.out.absolute() / "tables/snapshots"))
rows = snapshots.where("stratum = 'A' AND split = 'train'").toPandas()
naive = rank_file(
    rows,
    treatment="treatment",
    outcome="outcome",
    patient="person_id",
    covariates=["baseline_hba1c", "age", "egfr"],
    better="lower",
    out="out/tutorial-flat",
)
print(naive.results["rankings"].merge(best[["treatment", "truth"]])[["treatment", "effect", "truth"]])

# %% [markdown]
# The options for one patient, as the report's explorer gives them.

# %%
answer = recommend(run.out, age=58, cci=1, current="metformin", egfr=80, conditions=["heart_failure"])
print(*answer["text"]["picks"], sep="\n")
