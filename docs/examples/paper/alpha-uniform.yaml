# The paper's five values of alpha, on uniform vectors.
dataset: {name: uniform, n: 10000, dimension: {each: [4, 8, 12, 16, 20, 24, 28, 32]}}
metric: euclidean
algorithm:
  name: index_free
  ties: any
  k: {each: [1, 2, 5, 10, 50, 100]}
  alpha: {each: [0.1, 0.2, 0.25, 0.3333, 0.5]}
output: runs/alpha-uniform
