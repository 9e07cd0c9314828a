"""Auctions that need no training: baselines, known optima and menus."""
