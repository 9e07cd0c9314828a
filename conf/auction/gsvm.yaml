_target_: mtica.simulation.Gsvm
regional: 6
national: 1
backend: native
