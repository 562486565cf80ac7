"""The methods that the All-k-NN paper compares: `index_free` and three classical indexes."""
