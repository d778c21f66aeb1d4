//! Compares documents with their field lists, and damages them one field at a time.

use serde_json::{Value, json};

/// Stands for a private value, which no output may repeat.
pub const PRIVATE: &str = "/private value/";

/// Asserts that `object` has exactly the fields in `names`.
#[track_caller]
pub fn has_fields(object: &Value, names: &str) {
    let mut found: Vec<_> = object.as_object().expect("an object").keys().map(String::as_str).collect();
    let mut expected: Vec<_> = names.split_whitespace().collect();
    found.sort_unstable();
    expected.sort_unstable();
    assert_eq!(found, expected);
}

/// A copy of `document` with `value` at `pointer`.
#[track_caller]
pub fn with(document: &Value, pointer: &str, value: Value) -> Value {
    let mut copy = document.clone();
    *copy.pointer_mut(pointer).expect(pointer) = value;
    copy
}

/// Copies of `document` that each have one fault, and a name for it: a field is missing, unknown or of another type.
/// An array's first item stands for the rest. The fields at the `optional` pointers may be missing.
pub fn damaged(document: &Value, optional: &[&str]) -> Vec<(String, Value)> {
    let mut copies = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(pointer) = pending.pop() {
        let mut add = |fault: String, value| copies.push((fault, with(document, &pointer, value)));
        match document.pointer(&pointer).unwrap() {
            Value::Object(fields) => {
                let mut more = fields.clone();
                more.insert("unexpected".to_owned(), json!(PRIVATE));
                add(format!("{pointer} has an unknown field"), more.into());
                add(format!("{pointer} is an array"), fields.values().cloned().collect());
                for name in fields.keys() {
                    let (field, mut fewer) = (format!("{pointer}/{name}"), fields.clone());
                    fewer.remove(name);
                    if !optional.contains(&field.as_str()) {
                        add(format!("{field} is missing"), fewer.into());
                    }
                    pending.push(field);
                }
            }
            Value::Array(items) => {
                add(format!("{pointer} is null"), Value::Null);
                pending.extend(items.first().map(|_| format!("{pointer}/0")));
            }
            Value::Number(number) => {
                for value in [json!(number.as_f64()), json!(true), json!(-1), json!(1u64 << 63), json!(PRIVATE)] {
                    add(format!("{pointer} is {value}"), value);
                }
            }
            Value::String(text) => add(format!("{pointer} is an object"), json!({ text.as_str(): null })),
            Value::Bool(flag) => add(format!("{pointer} is a number"), json!(u8::from(*flag))),
            Value::Null => add(format!("{pointer} is false"), json!(false)),
        }
    }
    copies
}
