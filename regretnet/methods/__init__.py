"""Ways to learn an auction, and the loop that trains them."""
