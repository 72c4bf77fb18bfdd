//! Asks the scanner which of a server's texts are hostile.

use std::collections::HashMap;

use doorman_api::Level;
use doorman_scanner::Texts;
use doorman_tape::protocol::List;
use serde_json::{Value, json};

use crate::{Part, Pin};

/// The reason for each hostile item, by its place.
pub fn in_items(part: Part, items: &[Value], pin: &Pin) -> HashMap<usize, String> {
    let mut catalog = part.catalog(items);
    // The scanner tells a server's own tools from others' by their names.
    let tools = pin.names(Part::List(List::Tools));
    catalog.extend(List::Tools, tools.map(|name| json!({"name": name})).collect());
    let place = |pointer: &str| match (part, pointer.split('/').collect::<Vec<_>>().as_slice()) {
        (Part::Instructions | Part::Messages, ["", "initialize", ..]) => Some(0),
        (Part::List(list), ["", key, index, ..]) if *key == list.key() => index.parse().ok(),
        _ => None,
    };
    let scan = doorman_scanner::scan(&catalog, &Texts::of(catalog.root()));
    let hostile = scan.flags.iter().filter(|flag| flag.level == Level::Hostile);
    let mut orders: HashMap<_, _> = hostile.filter_map(|flag| Some((place(&flag.pointer)?, flag.reason()))).collect();
    // The scanner stops at some point, and a flood must not hide what comes after it.
    if !scan.is_whole {
        for index in 0..items.len() {
            orders.entry(index).or_insert_with(|| "the list is full of orders".into());
        }
    }
    orders
}

pub fn is_hostile(value: &Value) -> bool {
    !in_items(Part::Messages, std::slice::from_ref(value), &Pin::default()).is_empty()
}
