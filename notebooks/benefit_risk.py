# %% [markdown]
# # Benefit against risk
# These patients are simulated from a rosiglitazone trial's arm summaries. Oedema and cardiovascular harms are absent,
# so the example says nothing of the drug's safety. Run it from the repository's root.

# %%
from rwe_spark.pipeline.flat import benefit_risk_file

trial, criteria = "examples/rosiglitazone/simulated.csv", "examples/rosiglitazone/criteria.yaml"
run = benefit_risk_file(trial, treatment="arm", criteria=criteria, out="out/tutorial-benefit-risk")
print(run.results["benefit_risk"], run.results["benefit_risk_pairs"], sep="\n")

# %% [markdown]
# The weights are a judgement. This is how far each would have to move to change the choice.

# %%
flips = run.results["benefit_risk_flips"]
print(flips)
