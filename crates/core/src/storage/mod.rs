//! Arithmetic on what kernels report about storage.
