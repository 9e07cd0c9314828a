_target_: mtica.simulation.Lsvm
national: 1
regional: 5
backend: native
