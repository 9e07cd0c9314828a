_target_: mtica.simulation.Timber
bidders: 14
stands: 18
