# Truthful, with a clock auction's supplementary bids: raised, or with profit_max=100 those too.
_target_: mtica.simulation.Supplementary
who: all
profit_max: 0
