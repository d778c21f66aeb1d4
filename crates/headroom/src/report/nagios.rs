//! `nagios`.
