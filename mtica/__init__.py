"""Iterative combinatorial auctions that learn all bidders' values together."""
