_target_: my_strategy.RoundDown
who: all
step: 10
