"""Sweeps: one config with alternatives, run cell by cell into a table and plots."""
