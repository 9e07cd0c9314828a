_target_: mtica.simulation.Absurd
who: winner
times: 100
round: 0
