_target_: mtica.simulation.Mrvm
local: 9
regional: 12
national: 9
items: 98
backend: native
