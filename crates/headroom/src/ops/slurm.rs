//! `slurm`.
