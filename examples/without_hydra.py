from mtica.auction import Mechanism, QueryBudget, RandomPartitions, ask, settle, start, tell
from mtica.experiment.spectrum import run
from mtica.simulation import Mrvm

model = Mrvm(local=1, regional=2, national=0)(seed=1)
mechanism, budget = Mechanism(rule=RandomPartitions()), QueryBudget(max=3)

# In one call, with the fields of result.json.
result = run(model, mechanism, budget, seed=1)
print(f"efficiency {result['efficiency']:.3f}, payments {result['payments']}")

# Or round by round, with answers from anywhere.
state = start(mechanism, model.market, budget, seed=1)
while not state.done:
    queries = ask(state)  # [bidders, queries, goods]
    state = tell(state, queries, model.values(state.market.catalogue.indicate(queries)))
outcome = settle(state)
print(f"payments {outcome.payments.tolist()}")
