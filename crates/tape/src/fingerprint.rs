//! Hashes of a catalog's canonical form, in which neither key order nor list order matters.

use std::io::Write;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{
    catalog::{Catalog, DOCUMENT, SECOND_CONNECTION},
    protocol::List,
};

pub type Hash = [u8; 32];

/// Under these keywords an array is data or a tuple, so its order is part of its meaning.
const ORDERED: [&str; 4] = ["prefixItems", "items", "default", "const"];

/// The hash of the whole catalog. It leaves out the revision, which depends on the client that asked.
pub fn of_catalog(catalog: &Catalog) -> String {
    let mut whole = Sha256::new();
    let mut handshake = catalog.initialize().cloned().unwrap_or_default();
    handshake.as_object_mut().map(|members| members.remove("protocolVersion"));
    for part in [&handshake, &catalog.root()[SECOND_CONNECTION], &catalog.root()[DOCUMENT]] {
        whole.update(of_value(part));
    }
    for list in List::ALL {
        let mut items: Vec<Hash> = catalog.items(list).map(|item| of_value(item.value)).collect();
        items.sort_unstable();
        whole.update((items.len() as u64).to_be_bytes());
        for item in items.iter() {
            whole.update(item);
        }
    }
    for file in catalog.files() {
        whole.update(of_value(file));
    }
    hex::encode(whole.finalize())
}

/// The hash of one item, by which a change can be named.
pub fn of_value(value: &Value) -> Hash {
    of_member("", value)
}

/// The hash of a value as it counts under `key`.
pub fn of_member(key: &str, value: &Value) -> Hash {
    let mut canonical = Vec::with_capacity(4096);
    write_canonical(value, ORDERED.contains(&key), &mut canonical);
    Sha256::digest(canonical).into()
}

/// Each value is tagged and sized, so that no two values share a form.
fn write_canonical(value: &Value, is_ordered: bool, out: &mut Vec<u8>) {
    match value {
        Value::String(text) => write_sized(b's', text.len(), text.as_bytes(), out),
        Value::Object(members) => {
            let mut members: Vec<_> = members.iter().collect();
            members.sort_unstable_by_key(|(key, _)| *key);
            write_sized(b'o', members.len(), &[], out);
            for (key, member) in members {
                write_sized(b'k', key.len(), key.as_bytes(), out);
                write_canonical(member, ORDERED.contains(&key.as_str()), out);
            }
        }
        Value::Array(elements) => {
            write_sized(b'a', elements.len(), &[], out);
            let (start, mut forms) = (out.len(), Vec::with_capacity(elements.len()));
            for element in elements {
                let from = out.len() - start;
                write_canonical(element, is_ordered, out);
                forms.push(from..out.len() - start);
            }
            if !is_ordered && forms.len() > 1 {
                let written = out.split_off(start);
                forms.sort_unstable_by_key(|form| &written[form.clone()]);
                for form in forms {
                    out.extend_from_slice(&written[form]);
                }
            }
        }
        // 1.0 and 1 are one number in JSON, and a tool that saves a catalog may write either.
        Value::Number(number) if number.is_f64() => drop(write!(out, "{};", number.as_f64().unwrap_or_default())),
        scalar => drop(write!(out, "{scalar};")),
    }
}

fn write_sized(tag: u8, size: usize, bytes: &[u8], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend_from_slice(&(size as u32).to_be_bytes());
    out.extend_from_slice(bytes);
}
