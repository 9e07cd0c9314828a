_target_: mtica.simulation.Adverts
bidders: 12
spots: 32
