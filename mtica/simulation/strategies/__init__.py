"""Ways in which simulated bidders depart from the truth, one to a file."""
