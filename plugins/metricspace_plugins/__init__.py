"""The built-in metrics, datasets and algorithms. They use only what a third party can use."""
