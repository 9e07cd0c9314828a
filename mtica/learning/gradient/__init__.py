"""Learners that train one dense network per bidder by gradient descent, as the paper does."""
