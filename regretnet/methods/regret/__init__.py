"""Networks that are trained until little regret is left."""
