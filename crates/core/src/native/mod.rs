//! Arithmetic and parsing for the Windows, macOS and FreeBSD layers.
