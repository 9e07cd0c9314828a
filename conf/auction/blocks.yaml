_target_: mtica.simulation.Blocks
bidders: 16
regions: 10
lots: 4
