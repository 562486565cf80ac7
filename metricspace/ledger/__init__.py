"""The ledger: every distance that a run evaluates, on disk, so that no later run pays for it again."""
