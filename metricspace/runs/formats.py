"""The files for other programs that neighbours can be written as."""

WRITERS = {".parquet": "to_parquet", ".mtx": "to_matrix_market", ".graphml": "to_graphml"}
"""For each extension, the method of a graph or of pairs that writes it."""
