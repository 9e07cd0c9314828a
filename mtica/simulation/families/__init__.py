"""Families of values from trades other than those of SATS, one to a file."""
