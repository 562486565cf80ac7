# The paper's Figure 1: its five values of alpha, on real data.
each:
  - {dataset: data/English.dic, metric: edit_distance}
  - {dataset: {name: csv, path: data/letter-recognition.data, header: true, columns: 2-17}, metric: euclidean}
  - {dataset: {name: whitespace, path: data/final8_10K.txt}, metric: euclidean}
first: 10000
algorithm:
  name: index_free
  ties: any
  k: {each: [1, 2, 5, 10, 50, 100]}
  alpha: {each: [0.1, 0.2, 0.25, 0.3333, 0.5]}
output: runs/alpha-real
