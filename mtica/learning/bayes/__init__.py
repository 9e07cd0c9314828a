"""The hierarchical Bayesian learner. docs/hierarchical.md has its equations."""
