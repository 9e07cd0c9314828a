# Supply, IR and budgets hold by construction, and regret has a rising price.
# Null is chosen to suit the auction; docs/regretnet-reference.md lists the choices.
_target_: regretnet.RegretNet
steps: null
width: 32
depth: 3
learning_rate: 1e-2
value_samples: null
budget_samples: null
opponents: null
first_penalty: 3.0
last_penalty: null
network: null
ascent_steps: null
