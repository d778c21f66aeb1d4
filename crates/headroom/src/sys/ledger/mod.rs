//! The files and locks that hold reservations.
