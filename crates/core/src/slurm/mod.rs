//! When to drain and resume a Slurm node.
