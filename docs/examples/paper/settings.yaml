# How much the indexes' own parameters matter.
each:
  - {dataset: data/English.dic, metric: edit_distance}
  - {dataset: {name: csv, path: data/letter-recognition.data, header: true, columns: 2-17}, metric: euclidean}
  - {dataset: {name: whitespace, path: data/final8_10K.txt}, metric: euclidean}
  - {dataset: {name: uniform, n: 10000, dimension: {each: [8, 24]}}, metric: euclidean}
first: 10000
algorithm:
  ties: any
  k: 10
  each:
    - {name: list_of_clusters, bucket_size: {each: [4, 8, 32, 128]}}
    - {name: pivot_table, pivots: {each: [4, 16, 64, 256, 1024]}}
output: runs/settings
