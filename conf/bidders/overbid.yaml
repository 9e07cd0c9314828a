_target_: mtica.simulation.Overbid
who: winner
share: 0.75
