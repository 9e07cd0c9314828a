_target_: mtica.simulation.Slots
bidders: 15
airports: 6
lots: 3
