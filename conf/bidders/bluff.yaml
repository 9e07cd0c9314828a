_target_: mtica.simulation.Bluff
who: winner
factor: 1.5
until: 0.4
