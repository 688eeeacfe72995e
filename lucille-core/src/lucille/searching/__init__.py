"""Searching any index that a config names, and measuring how well it answers."""
