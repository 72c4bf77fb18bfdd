//! Takes out of a catalog's result what may not reach the agent, and remembers which names that leaves usable.

use std::collections::{HashMap, HashSet};

use doorman_files::Problem;
use doorman_tape::protocol::{List, SERVER_INFO_KEY, promises_more};
use serde_json::{Map, Value, json};

use crate::{Part, Pin, orders, pin::Showing, volatile::Surroundings, wire::is_same_key};

pub const MOST_PAGES: u32 = 1000;
const MOST_OPEN_LISTINGS: usize = 16;

/// Where the pin is kept. Several guards and a person may share it.
pub trait Store {
    fn current(&self) -> Result<Pin, Problem>;
    /// `change` may be called more than once.
    fn update<T>(&self, change: impl Fn(&mut Pin) -> T) -> Result<T, Problem>;
}

pub struct Screen<S> {
    store: S,
    surroundings: Surroundings,
    /// The lists that were not pinned when the guard started, until one listing of them ends or a call is made.
    unseen: HashSet<List>,
    /// Listings whose next page has not been asked for, with the cursor for it.
    open: Vec<(Value, Listing)>,
    /// Whether each name that this connection has seen may be used.
    usable: HashMap<(List, String), bool>,
}

/// One pass over a list, from page to page.
pub struct Listing {
    pub list: List,
    /// The guard asked, and not its client.
    pub is_own: bool,
    /// `None` if it did not begin at the first page.
    pages: Option<u32>,
    is_first_use: bool,
    names: HashSet<String>,
}

impl<S: Store> Screen<S> {
    pub fn new(store: S, surroundings: Surroundings) -> Result<Self, Problem> {
        let pin = store.current()?;
        let unseen = List::ALL.into_iter().filter(|list| !pin.has_seen(Part::List(*list))).collect();
        Ok(Self { store, surroundings, unseen, open: Vec::new(), usable: HashMap::new() })
    }

    /// The listing that a request with this cursor begins or goes on with.
    pub fn listing_for(&mut self, list: List, cursor: &Value, is_own: bool) -> Listing {
        let is_it = |(next, open): &(Value, Listing)| next == cursor && (open.list, open.is_own) == (list, is_own);
        match self.open.iter().position(is_it) {
            Some(at) => self.open.remove(at).1,
            None => Listing {
                list,
                is_own,
                pages: (!promises_more(cursor)).then_some(0),
                is_first_use: false,
                names: HashSet::new(),
            },
        }
    }

    /// Returns how many items and members it took out.
    pub fn page(&mut self, mut listing: Listing, result: &mut Map<String, Value>) -> Result<usize, Problem> {
        let (list, part) = (listing.list, Part::List(listing.list));
        let mut taken = strip(result, list.key());
        let next = result.get("nextCursor").filter(|next| promises_more(next)).cloned();
        let items = match result.get_mut(list.key()) {
            Some(Value::Array(items)) => items,
            Some(Value::Null) | None => return Ok(taken),
            Some(other) => {
                *other = json!([]);
                return Ok(taken + 1);
            }
        };
        listing.names.extend(items.iter().map(|item| part.name_of(item).to_owned()));
        let (is_first_page, may_be_first) = (listing.pages == Some(0), self.unseen.contains(&list));
        let is_first_use =
            |pin: &Pin| if is_first_page { !pin.has_seen(part) } else { listing.is_first_use && may_be_first };
        let is_whole = next.is_none() && listing.pages.is_some();
        let (passes, was_first_use) = self.screen(part, items, is_first_use, |pin| {
            if is_whole {
                pin.drop_unlisted(part, &listing.names);
            }
        })?;
        // Another listing, or another guard, may have pinned this same first page a moment ago.
        listing.is_first_use = was_first_use || (is_first_page && may_be_first && !passes.contains(&false));
        listing.pages = listing.pages.map(|pages| pages + 1);
        match next {
            Some(next) if listing.pages.is_none_or(|pages| pages < MOST_PAGES) => {
                self.open.truncate(MOST_OPEN_LISTINGS - 1);
                self.open.insert(0, (next, listing));
            }
            _ if is_whole => drop(self.unseen.remove(&list)),
            _ => {}
        }
        // Of two items with one name, the worse decides.
        for outcome in [true, false] {
            for (item, _) in items.iter().zip(&passes).filter(|(_, passes)| **passes == outcome) {
                self.usable.insert((list, part.name_of(item).into()), outcome);
            }
        }
        let mut outcomes = passes.iter();
        items.retain(|_| outcomes.next() == Some(&true));
        taken += passes.len() - items.len();
        Ok(taken)
    }

    /// Returns how many members it took out.
    pub fn handshake(&mut self, result: &mut Map<String, Value>) -> Result<usize, Problem> {
        let mut taken = 0;
        // It is scanned and not pinned, since its version changes with every release. A client needs one.
        let mut replace_if_hostile = |info: Option<&mut Value>| {
            if let Some(info) = info.filter(|info| orders::is_hostile(info)) {
                *info = json!({"name": "withheld", "version": "0"});
                taken += 1;
            }
        };
        replace_if_hostile(result.get_mut("serverInfo"));
        replace_if_hostile(result.get_mut("_meta").and_then(|meta| meta.get_mut(SERVER_INFO_KEY)));
        if let Some(Value::Object(capabilities)) = result.get_mut("capabilities") {
            let declared = capabilities.len();
            capabilities.retain(|_, settings| !orders::is_hostile(settings));
            taken += declared - capabilities.len();
        }
        taken += strip(result, "instructions");
        let instructions =
            Vec::from_iter(result.get("instructions").filter(|text| !text.is_null() && *text != "").cloned());
        let (passes, _) = self.screen(
            Part::Instructions,
            &instructions,
            |pin| !pin.has_seen(Part::Instructions),
            |pin| {
                pin.note_capabilities(result.get("capabilities").unwrap_or(&Value::Null));
                if instructions.is_empty() {
                    pin.drop_unlisted(Part::Instructions, &HashSet::new());
                }
            },
        )?;
        if passes == [false] {
            result.shift_remove("instructions");
            taken += 1;
        }
        Ok(taken)
    }

    /// Whether an error, a notification or a request may pass.
    pub fn admits(&self, message: &Value) -> bool {
        // A model reads a sampling request's messages as one text.
        let turns = message["params"]["messages"].as_array().into_iter().flatten();
        let joined: Vec<_> = turns.filter_map(|turn| turn["content"]["text"].as_str()).collect();
        let found = orders::in_items(Part::Messages, &[json!([message, joined.join(" ")])], &Pin::default());
        found.get(&0).is_none_or(|order| self.store.update(|pin| pin.screen_message(message, order)).unwrap_or(false))
    }

    /// `None` for a name that has not been listed.
    pub fn is_usable(&self, list: List, name: &str) -> Option<bool> {
        self.usable.get(&(list, name.into())).copied()
    }

    pub fn is_known_to_be_withheld(&self, list: List, name: &str) -> bool {
        self.store.current().map_or(true, |pin| pin.withholds(Part::List(list), name))
    }

    /// Once the list is in use, what its unread pages hold is no longer taken on trust.
    pub fn note_use(&mut self, list: List) {
        if self.open.iter().any(|(_, open)| open.list == list) {
            self.unseen.remove(&list);
        }
    }

    pub fn forget(&mut self, list: List) {
        self.usable.retain(|(of, _), _| *of != list);
    }

    /// Returns which items pass, and whether that was their first use.
    fn screen(
        &self,
        part: Part,
        items: &[Value],
        is_first_use: impl Fn(&Pin) -> bool,
        then: impl Fn(&mut Pin),
    ) -> Result<(Vec<bool>, bool), Problem> {
        let mut pin = self.store.current()?;
        let showing =
            Showing { part, items, orders: orders::in_items(part, items, &pin), surroundings: &self.surroundings };
        let outcome = self.store.update(|pin| {
            let is_first_use = is_first_use(pin);
            let passes = pin.screen(&showing, is_first_use);
            then(pin);
            (passes, is_first_use)
        });
        match outcome {
            // What is pinned is served. Trusting what cannot be pinned would trust it anew at every start.
            Err(problem) if problem.is_of_writing && (pin.has_seen(part) || items.is_empty()) => {
                Ok((pin.screen(&showing, false), false))
            }
            outcome => outcome,
        }
    }
}

/// Takes out the members, other than `own`, that are hostile or that a client could take for part of a catalog.
fn strip(result: &mut Map<String, Value>, own: &str) -> usize {
    let is_of_a_catalog =
        |key: &str| List::ALL.map(List::key).iter().chain(&["instructions"]).any(|known| is_same_key(key, known));
    let before = result.len();
    result.retain(|key, value| {
        key == own || value.is_null() || !(is_of_a_catalog(key) || orders::is_hostile(&json!({key: value})))
    });
    before - result.len()
}
