_target_: mtica.auction.Mechanism
learner:
  _target_: mtica.learning.HierarchicalLearner
  family:
    _target_: my_form.Saturating
    _partial_: true
rule:
  _target_: mtica.auction.Phases
  phases:
    - _target_: mtica.auction.Opening
    - _target_: my_phase.DrawnAllocations
      keep: 1
    - _target_: mtica.auction.PredictedAllocation
