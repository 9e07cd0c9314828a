_target_: mtica.simulation.Absent
who: winner
round: last
