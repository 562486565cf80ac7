# Each point's 10 nearest neighbours, among 100,000 random points in a cube.
dataset: {name: uniform, n: 100000, dimension: 3}
metric: euclidean
algorithm: {name: all_knn, k: 10}
output: runs/quick-start
overwrite: true
