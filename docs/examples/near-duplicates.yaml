# The pairs of names that are at most two edits apart. With no output, the table goes to standard output.
dataset: {name: lines, path: names.txt}
metric: edit_distance
algorithm: {name: within, radius: 2}
