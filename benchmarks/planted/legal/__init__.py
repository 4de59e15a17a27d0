"""Variants that are as right as the correct backend. Every module in this folder is imported."""
