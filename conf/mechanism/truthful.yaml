# A learnt auction that is exactly truthful. The auction decides its construction, and each null.
_target_: regretnet.Truthful
steps: null
batch: null
learning_rate: null
