//! Reservations.

use serde::{Deserialize, Serialize};

/// Work on a worker's ledger.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {}

/// A part of its answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reply {}
