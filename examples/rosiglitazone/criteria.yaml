# The two benefits' ranges and weights are those of Vamvourellis, Kalogeropoulos and Phillips (2018).
# The adverse events share the remaining 0.29; their ranges and their split are illustrative.
note: >-
  These patients are simulated from published arm summaries, and the adverse events' weights are illustrative.
  Oedema and cardiovascular harms are absent, so this example says nothing of rosiglitazone's safety.
criteria:
  HbA1c change: {column: hba1c_change, type: continuous, direction: lower, range: [-6, 3], weight: 0.592}
  glucose change: {column: glucose_change, type: continuous, direction: lower, range: [-15, 7.5], weight: 0.118}
  diarrhoea: {type: binary, direction: lower, range: [0, 0.35], weight: [0.04, 0.12]}
  dyspepsia: {type: binary, direction: lower, range: [0, 0.25], weight: [0.02, 0.08]}
  nausea: {type: binary, direction: lower, range: [0, 0.25], weight: [0.04, 0.12]}
  vomiting: {type: binary, direction: lower, range: [0, 0.25], weight: [0.04, 0.12]}
