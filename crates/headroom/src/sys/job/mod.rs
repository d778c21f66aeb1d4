//! Running a job as if unwrapped.
