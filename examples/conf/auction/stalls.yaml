_target_: my_family.Stalls
bidders: 8
