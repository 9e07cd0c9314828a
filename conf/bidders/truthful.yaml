_target_: mtica.simulation.Strategy
who: []
