# The paper's Strings space at its full size, 69,069 words.
dataset: data/English.dic
metric: edit_distance
algorithm:
  ties: any
  k: 10
  each:
    - {name: index_free, alpha: 0.1}
    - {name: list_of_clusters, bucket_size: 8}
    - {name: pivot_table, pivots: 64}
    - disat
output: runs/full-size-words
