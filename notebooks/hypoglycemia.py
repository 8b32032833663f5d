# %% [markdown]
# # Hypoglycemia by basal insulin
# Judge a few notes, then run the whole study on generated claims and compare its rates with the planted ones.

# %%
from pathlib import Path

import pandas as pd

from rwe_spark.lake.session import spark_session
from rwe_spark.pipeline.flat import notes_file
from rwe_spark.pipeline.jobs import run_jobs
from rwe_spark.settings import load_settings
from rwe_spark.synth.write import synthesise

notes = pd.DataFrame({"text": ["Denies hypoglycemia.", "Low blood sugar with a seizure last night."]})
print(pd.read_csv(notes_file(notes, text="text", out="out/tutorial-notes").out / "rows/mentions.csv"))

# %%
spark, claims = spark_session(), Path("out/tutorial-hypoglycemia/claims")
synthesise(spark, claims, patients=8000, unrelated=20, screened=0)
values = {"site.input": str(claims), "site.out": str(claims.parent), "study.hypoglycemia.rates.bootstraps": 30}
run = run_jobs(load_settings(values=values), ["hypoglycemia"], spark)
print(run.results["event_sources"], run.results["episode_attrition"], sep="\n")

# %% [markdown]
# Newer insulins go to patients at higher risk, so crude rates mislead. Keep the default 1,000 resamples for real work.

# %%
truth = pd.read_csv(claims / "truth/hypoglycemia.csv").query("subgroup == 'everyone'").rename(columns={"rate": "truth"})
rates = run.results["insulin_rates"].merge(truth).query("outcome == 'all'")
print(rates[["insulin", "crude", "rate", "lower", "upper", "truth"]])
