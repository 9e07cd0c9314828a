_target_: mtica.simulation.Parcels
bidders: 20
rows: 6
columns: 6
