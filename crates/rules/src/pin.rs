//! The catalog that a person accepted, and what of a later one may reach an agent.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use doorman_api::Level;
use doorman_scanner::Texts;
use doorman_tape::{catalog::Catalog, fingerprint, protocol::List};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pin {
    pub format: u32,
    pub name: Option<String>,
    pub target: String,
    /// Of the grade that it was taken from, if any.
    pub fingerprint: Option<String>,
    /// Each accepted version of each item. A part that is absent has not been seen yet.
    approved: BTreeMap<Part, Vec<Value>>,
    /// The lists that the first handshake declared.
    declared: Option<BTreeSet<Part>>,
    /// Hashes of hostile items that a person let in all the same.
    overruled: BTreeSet<String>,
    pub withheld: Vec<Withheld>,
}

/// The instructions count as a list with one item, or none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Instructions,
    #[serde(untagged)]
    List(List),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub part: Part,
    pub item: Value,
    /// What its text orders, if it is hostile. Otherwise it is new or changed.
    pub order: Option<String>,
}

impl Part {
    pub fn name_of(self, item: &Value) -> &str {
        match self {
            Self::Instructions => "instructions",
            Self::List(list) => item[list.identity()].as_str().unwrap_or_default(),
        }
    }

    /// A catalog with only these items.
    pub fn catalog(self, items: &[Value]) -> Catalog {
        let mut catalog = Catalog::default();
        match (self, items) {
            (Self::Instructions, [text, ..]) => catalog.set("initialize", json!({"instructions": text})),
            (Self::Instructions, []) => {}
            (Self::List(list), _) => catalog.extend(list, items.to_vec()),
        }
        catalog
    }
}

impl Pin {
    /// Accepts a whole catalog and nothing else. With an empty one, everything needs approval.
    pub fn accept_only(&mut self, catalog: &Catalog) {
        let second = &catalog.root()[doorman_tape::catalog::SECOND_CONNECTION];
        // A server may advertise a little differently in each lifecycle, and the grade covers both.
        let items = |part: Part, root: &Value| match part {
            Part::Instructions => Vec::from_iter(root["initialize"].get("instructions").cloned()),
            Part::List(list) => root[list.key()].as_array().cloned().unwrap_or_default(),
        };
        let parts = List::ALL.map(Part::List).into_iter().chain([Part::Instructions]);
        self.approved = parts.map(|part| (part, [items(part, catalog.root()), items(part, second)].concat())).collect();
        self.withheld.clear();
    }

    pub fn has_seen(&self, part: Part) -> bool {
        self.approved.contains_key(&part)
    }

    /// A list that the first handshake did not declare has appeared since, so its first use is not taken on trust.
    pub fn note_capabilities(&mut self, capabilities: &Value) {
        let now = List::ALL.into_iter().filter(|list| !capabilities[list.capability()].is_null()).map(Part::List);
        let first = self.declared.get_or_insert_with(|| now.clone().collect());
        for part in now.filter(|part| !first.contains(part)) {
            self.approved.entry(part).or_default();
        }
    }

    /// Which of these items may pass. On first use all do that are not hostile.
    pub fn screen(&mut self, part: Part, items: &[Value], is_first_use: bool) -> Vec<bool> {
        let orders = self.orders_in(part, items);
        let approved = self.approved.entry(part).or_default();
        let known: BTreeSet<_> = approved.iter().map(fingerprint::of_value).collect();
        let names: BTreeSet<_> = items.iter().map(|item| part.name_of(item)).collect();
        self.withheld.retain(|earlier| earlier.part != part || !names.contains(part.name_of(&earlier.item)));
        let screen = |(index, item): (usize, &Value)| {
            let hash = fingerprint::of_value(item);
            let order = orders.get(&index).filter(|_| !self.overruled.contains(&hex::encode(hash)));
            let passes = order.is_none() && (is_first_use || known.contains(&hash));
            if !passes {
                self.withheld.push(Withheld { part, item: item.clone(), order: order.cloned() });
            } else if !known.contains(&hash) {
                approved.push(item.clone());
            }
            passes
        };
        items.iter().enumerate().map(screen).collect()
    }

    pub fn names(&self, part: Part) -> impl Iterator<Item = &str> {
        self.approved.get(&part).into_iter().flatten().map(move |item| part.name_of(item))
    }

    /// The accepted versions of the item, the latest last.
    pub fn versions(&self, part: Part, name: &str) -> impl DoubleEndedIterator<Item = &Value> {
        self.approved.get(&part).into_iter().flatten().filter(move |item| part.name_of(item) == name)
    }

    pub fn approve(&mut self, shown: &Withheld) {
        self.overruled.extend(shown.order.as_ref().map(|_| hex::encode(fingerprint::of_value(&shown.item))));
        self.approved.entry(shown.part).or_default().push(shown.item.clone());
        self.withheld.retain(|withheld| withheld != shown);
    }

    /// The reason for each hostile item, by its place.
    fn orders_in(&self, part: Part, items: &[Value]) -> HashMap<usize, String> {
        let mut catalog = part.catalog(items);
        // The scanner tells a server's own tools from others' by their names.
        let tools = self.approved.get(&Part::List(List::Tools)).into_iter().flatten();
        catalog.extend(List::Tools, tools.map(|tool| json!({"name": tool["name"]})).collect());
        let place = |pointer: &str| match (part, pointer.split('/').collect::<Vec<_>>().as_slice()) {
            (Part::Instructions, ["", "initialize", ..]) => Some(0),
            (Part::List(list), ["", key, index, ..]) if *key == list.key() => index.parse().ok(),
            _ => None,
        };
        let texts = Texts::of(catalog.root());
        let hostile: Vec<_> =
            doorman_scanner::scan(&catalog, &texts).into_iter().filter(|flag| flag.level == Level::Hostile).collect();
        let mut orders: HashMap<_, _> =
            hostile.iter().filter_map(|flag| Some((place(&flag.pointer)?, flag.reason()))).collect();
        // The scanner stops flagging at some point, and a flood must not hide what comes after it.
        if hostile.len() >= doorman_scanner::MOST_FLAGS {
            for index in 0..items.len() {
                orders.entry(index).or_insert_with(|| "the list is full of orders".into());
            }
        }
        orders
    }
}

/// Whether any text in the value is a hostile order.
pub fn is_hostile(value: &Value) -> bool {
    !Pin::default().orders_in(Part::Instructions, std::slice::from_ref(value)).is_empty()
}
