_target_: my_values.Concave
bidders: 4
items: 8
