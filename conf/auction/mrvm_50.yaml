_target_: mtica.simulation.Mrvm
local: 15
regional: 20
national: 15
items: 98
backend: native
