"""`mtica-clear`: settles a file of sealed bids. Nothing here imports JAX."""
