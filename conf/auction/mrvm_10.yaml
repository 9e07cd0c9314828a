_target_: mtica.simulation.Mrvm
local: 3
regional: 4
national: 3
items: 98
backend: native
