"""The ledger: every distance that a run evaluates, on disk, so that no later run pays for it again."""

BENEATH = "underlying"
"""The folder, in the ledger of an `Increasing` distance, for that of the metric beneath it."""
