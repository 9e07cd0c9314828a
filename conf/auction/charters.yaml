_target_: mtica.simulation.Charters
bidders: 20
ports: 7
