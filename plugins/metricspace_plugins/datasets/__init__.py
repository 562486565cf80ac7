"""The built-in datasets, each imported on first use."""

import metricspace as ms

_CLASSES: dict[str, str] = {
    "text": "text:Text",
    "lines": "lines:Lines",
    "csv": "tables.delimited:Csv",
    "tsv": "tables.delimited:Tsv",
    "whitespace": "tables.delimited:Whitespace",
    "parquet": "tables.parquet:Parquet",
    "npy": "arrays:Npy",
    "npz": "arrays:Npz",
    "fvecs": "vecs:Fvecs",
    "bvecs": "vecs:Bvecs",
    "ivecs": "vecs:Ivecs",
    "sisap": "sisap:Sisap",
    "fasta": "fasta:Fasta",
    "fps": "fps:Fps",
    "uniform": "uniform:Uniform",
}


@ms.hookimpl
def metricspace_datasets() -> dict[str, str]:
    return {name: f"{__name__}.{target}" for name, target in _CLASSES.items()}
