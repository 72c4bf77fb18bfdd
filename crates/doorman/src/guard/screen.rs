//! Takes out of a result what may not reach the agent, and remembers which names that leaves usable.

use std::collections::{HashMap, HashSet};

use doorman_rules::{
    pin,
    pin::{Part, Pin},
};
use doorman_tape::protocol::{List, SERVER_INFO_KEY, promises_more};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Screen {
    /// The lists whose very first listing is under way.
    first_listings: HashSet<List>,
    /// Whether each name that this connection has seen may be used.
    usable: HashMap<(List, String), bool>,
}

impl Screen {
    /// Returns how many items it took out.
    pub fn apply(&mut self, pin: &mut Pin, result: &mut Value) -> usize {
        let is_handshake = ["instructions", "capabilities", "serverInfo"].iter().any(|key| result.get(key).is_some());
        let from_handshake = if is_handshake { handshake(pin, result) } else { 0 };
        from_handshake + List::ALL.into_iter().map(|list| self.page(pin, list, result)).sum::<usize>()
    }

    /// `None` for a name that has not been listed.
    pub fn is_usable(&self, list: List, name: &str) -> Option<bool> {
        self.usable.get(&(list, name.into())).copied()
    }

    pub fn forget(&mut self, list: List) {
        self.usable.retain(|(of, _), _| *of != list);
    }

    fn page(&mut self, pin: &mut Pin, list: List, result: &mut Value) -> usize {
        let (part, is_last) = (Part::List(list), !promises_more(&result["nextCursor"]));
        let Some(listed) = result.get_mut(list.key()) else { return 0 };
        let Some(items) = listed.as_array_mut() else {
            return usize::from(!listed.is_null() && listed.take() != json!([]));
        };
        self.first_listings.extend((!pin.has_seen(part)).then_some(list));
        let passes = pin.screen(part, items, self.first_listings.contains(&list));
        if is_last {
            self.first_listings.remove(&list);
        }
        // Of two items with one name, the worse decides.
        for outcome in [true, false] {
            let names =
                items.iter().zip(&passes).filter(|(_, passes)| **passes == outcome).map(|(item, _)| part.name_of(item));
            self.usable.extend(names.map(|name| ((list, name.to_owned()), outcome)));
        }
        let mut verdicts = passes.iter();
        items.retain(|_| verdicts.next() == Some(&true));
        passes.len() - items.len()
    }
}

fn handshake(pin: &mut Pin, result: &mut Value) -> usize {
    pin.note_capabilities(&result["capabilities"]);
    let instructions =
        Vec::from_iter(result.get("instructions").filter(|text| !text.is_null() && *text != "").cloned());
    let passes = pin.screen(Part::Instructions, &instructions, !pin.has_seen(Part::Instructions));
    let mut taken = 0;
    if passes == [false] {
        result.as_object_mut().map(|members| members.shift_remove("instructions"));
        taken += 1;
    }
    // It is scanned and not pinned, since its version changes with every release.
    for pointer in ["/serverInfo".to_owned(), format!("/_meta/{}", SERVER_INFO_KEY.replace('/', "~1"))] {
        if let Some(info) = result.pointer_mut(&pointer).filter(|info| pin::is_hostile(info)) {
            *info = json!({"name": "withheld", "version": "0"});
            taken += 1;
        }
    }
    taken
}
