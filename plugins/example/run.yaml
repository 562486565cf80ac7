dataset: {name: histograms, n: 2000, bins: 6}
metric: hellinger
algorithm: medoid
output: runs/medoid
