//! Raw CPU, memory and paging counters.
