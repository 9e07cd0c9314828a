_target_: mtica.simulation.Srvm
small: 2
high_frequency: 1
secondary: 2
primary: 2
backend: native
