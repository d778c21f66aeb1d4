//! What processes hold open.
