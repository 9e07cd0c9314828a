_target_: mtica.simulation.Capacity
bidders: 30
sites: 8
lots: 4
