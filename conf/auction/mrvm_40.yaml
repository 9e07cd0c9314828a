_target_: mtica.simulation.Mrvm
local: 12
regional: 16
national: 12
items: 98
backend: native
