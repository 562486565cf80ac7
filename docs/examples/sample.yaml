# A sample that follows the density of 50,000 points in a square.
dataset: {name: uniform, n: 50000, dimension: 2}
algorithm: {name: knn_sample, k: 100}
output: runs/sample
overwrite: true
