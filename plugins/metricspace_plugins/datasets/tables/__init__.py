"""Files of rows and columns: where the table starts, which columns make a point, and what a number is."""
