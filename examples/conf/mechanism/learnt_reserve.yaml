_target_: my_revenue.LearntReserve
steps: 300
