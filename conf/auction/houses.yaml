_target_: mtica.simulation.Houses
bidders: 40
houses: 30
