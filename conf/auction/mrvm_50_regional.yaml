_target_: mtica.simulation.Mrvm
local: 0
regional: 50
national: 0
items: 98
backend: native
