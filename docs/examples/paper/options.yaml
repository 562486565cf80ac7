# The options that take up the paper's future work, each on three orders of the points.
each:
  - {dataset: data/English.dic, metric: edit_distance}
  - {dataset: {name: csv, path: data/letter-recognition.data, header: true, columns: 2-17}, metric: euclidean}
  - {dataset: {name: whitespace, path: data/final8_10K.txt}, metric: euclidean}
  - {dataset: {name: uniform, n: 10000, dimension: 8}, metric: euclidean}
first: 10000
repeats: 3
algorithm:
  name: index_free
  ties: any
  k: 10
  each:
    - alpha: {each: [0.1, 0.5]}
    - {alpha: 0.5, support: {each: [farthest, outermost]}}
    - {alpha: 0.5, cache: 10000000}
    - {alpha: 0.9, former_supports: 16}
output: runs/options
