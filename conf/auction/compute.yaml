_target_: mtica.simulation.Compute
bidders: 18
zones: 5
