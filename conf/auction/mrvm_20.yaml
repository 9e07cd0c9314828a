_target_: mtica.simulation.Mrvm
local: 6
regional: 8
national: 6
items: 98
backend: native
