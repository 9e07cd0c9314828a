_target_: mtica.simulation.Mrvm
local: 50
regional: 0
national: 0
items: 98
backend: native
