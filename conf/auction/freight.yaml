_target_: mtica.simulation.Freight
bidders: 14
cities: 10
