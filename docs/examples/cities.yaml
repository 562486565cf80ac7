# Each city's two nearest, in kilometres, with the country of each.
dataset: {path: cities.csv, columns: [lat, lon], id: name}
metric: haversine
algorithm: {name: all_knn, k: 2}
keep: [country]
