"""Results as people see them: in a notebook, in a plot, and in a report."""
