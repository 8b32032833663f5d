# %% [markdown]
# # Who counts as a case
# A diagnosis code finds about 80% of these invented cases. A model of how often codes recur finds more.

# %%
import numpy as np
import pandas as pd

from rwe_spark.pipeline.flat import phenotype_file

rng = np.random.default_rng(0)
case = rng.random(5000) < 0.25
rows = pd.DataFrame({"case": case, "age": rng.normal(50 + 8 * case, 10).round()})
for code, (sensitivity, false_positives) in {"I10": (0.8, 0.05), "C09": (0.6, 0.02), "J06": (0.2, 0.2)}.items():
    rows[code] = (rng.random(5000) < np.where(case, sensitivity, false_positives)) * (1 + rng.poisson(1 + 4 * case))
rows["diagnosed"] = rows["I10"] > 0

# %%
run = phenotype_file(rows, label="case", rules=["diagnosed"], out="out/tutorial-phenotype")
print(run.results["phenotype"].iloc[:, :6], run.results["phenotype_prevalence"], sep="\n")
