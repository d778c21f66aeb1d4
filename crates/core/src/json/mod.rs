//! Strict, bounded JSON in, and canonical JSON out.

mod tree;
mod typed;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::{Invalid, units};

#[cfg(feature = "schema")]
#[doc(hidden)]
pub use schemars;

/// Decodes one document of at most `limit` bytes.
///
/// Duplicate keys, trailing text, integers past 2^63-1 and arrays in place of objects are refused, and
/// no error repeats the input.
pub fn decode<T: DeserializeOwned>(bytes: &[u8], limit: usize) -> Result<T, Invalid> {
    from_tree(&parse(bytes, limit)?)
}

/// The first half of [`decode`], for a document whose type depends on its content.
pub fn parse(bytes: &[u8], limit: usize) -> Result<Value, Invalid> {
    ensure_size(bytes, limit)?;
    tree::parse(bytes)
}

/// Decodes a parsed tree by the rules of [`decode`].
pub fn from_tree<T: DeserializeOwned>(tree: &Value) -> Result<T, Invalid> {
    T::deserialize(typed::Strict(tree))
}

/// Refuses a document of more than `limit` bytes.
pub fn ensure_size(bytes: &[u8], limit: usize) -> Result<(), Invalid> {
    if bytes.len() <= limit {
        return Ok(());
    }
    Err(Invalid::rule(format!("must be at most {}", units::format_bytes(limit as u64))))
}

/// UTF-8 with sorted keys and no whitespace: the bytes that identities digest.
pub fn canonical(document: &impl Serialize) -> Vec<u8> {
    let mut tree = serde_json::to_value(document).expect("documents have string keys");
    tree.sort_all_objects();
    serde_json::to_vec(&tree).expect("a tree always encodes")
}

/// For `#[serde(deserialize_with)]`: the field may be null, but must be present.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    Option::deserialize(input)
}

/// For `#[serde(default, deserialize_with)]`: the field may be absent, but must not be null.
pub fn not_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}
