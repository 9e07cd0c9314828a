# A revenue auction for the values that your own module.function(rng, count) draws.
defaults:
  - override /mechanism@_global_.mechanism: truthful

_target_: mtica.experiment.profiles.sampled
sampler: ???
# Needed if the sampler draws one bidder's types, and not whole profiles.
bidders: null
units: 1
demand: additive
