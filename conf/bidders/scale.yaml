_target_: mtica.simulation.Scale
who: winner
factor: 1.5
