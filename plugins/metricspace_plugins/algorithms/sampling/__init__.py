"""kNN sampling (Gardner and Sheehy, "A Simple Algorithm for kNN Sampling in General Metrics")."""
