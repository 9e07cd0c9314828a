_target_: mtica.simulation.Imprecise
who: all
value_error: 0.05
price_error: 0.05
