# The paper's Figure 2: index_free against the three indexes, on real data.
each:
  - {dataset: data/English.dic, metric: edit_distance}
  - {dataset: {name: csv, path: data/letter-recognition.data, header: true, columns: 2-17}, metric: euclidean}
  - {dataset: {name: whitespace, path: data/final8_10K.txt}, metric: euclidean}
first: 10000
algorithm:
  ties: any
  k: {each: [1, 2, 5, 10, 50, 100]}
  each:
    - {name: index_free, alpha: {each: [0.1, 0.5]}}
    - {name: list_of_clusters, bucket_size: {each: [8, 32]}}
    - disat
    - {name: pivot_table, pivots: 64}
    - pivot_join
output: runs/rivals-real
