# The paper's Figure 3: index_free against the three indexes, on uniform vectors.
dataset: {name: uniform, n: 10000, dimension: {each: [4, 8, 12, 16, 20, 24, 28, 32]}}
metric: euclidean
algorithm:
  ties: any
  k: {each: [1, 2, 5, 10, 50, 100]}
  each:
    - {name: index_free, alpha: {each: [0.1, 0.5]}}
    - {name: list_of_clusters, bucket_size: 32}
    - disat
    - {name: pivot_table, pivots: 64}
    - pivot_join
output: runs/rivals-uniform
