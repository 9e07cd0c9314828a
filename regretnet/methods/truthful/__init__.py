"""Auctions that are truthful for any parameters, so that training only raises revenue."""
