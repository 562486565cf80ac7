# The paper's full size, in the dimension from which it says that index_free beats every index.
dataset: {name: uniform, n: 100000, dimension: 24}
metric: euclidean
algorithm:
  ties: any
  k: 10
  each:
    - {name: index_free, alpha: 0.1}
    - {name: list_of_clusters, bucket_size: 32}
output: runs/full-size-uniform
