//! litai's example documents.

use serde_json::Value;

/// The roles that each of them has.
pub const ROLES: [&str; 4] = ["cache", "output", "temp", "workspace"];

pub fn example(name: &str) -> Value {
    let path = format!("{}/../core/tests/examples/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
