"""What `hamming` and `jaccard` share: both count differences, and divide one whole number by another."""
