_target_: mtica.simulation.Mrvm
local: 0
regional: 0
national: 50
items: 98
backend: native
