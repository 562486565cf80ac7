"""From a config to files: the YAML document, the job that it describes, its run and its output folder."""
