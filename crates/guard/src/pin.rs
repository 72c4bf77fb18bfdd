//! The catalog that a person accepted, and what of a later one may reach an agent.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::PathBuf,
};

use doorman_tape::{
    catalog::{Catalog, SECOND_CONNECTION},
    fingerprint,
    protocol::List,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Hashes, reviewed, volatile::Surroundings};

pub const FORMAT: u32 = 1;
const KEPT_MESSAGES: usize = 5;
const KEPT_NAMES: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pin {
    pub format: u32,
    pub name: Option<String>,
    pub target: String,
    /// Of the grade that it was taken from, if any.
    pub fingerprint: Option<String>,
    /// That audit's rules for an agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipe: Vec<String>,
    /// What the server has been called, and where, by which the pin follows it to another target.
    pub(crate) uses: BTreeSet<Use>,
    /// Each accepted version of each item. A part that is absent has not been seen yet.
    approved: BTreeMap<Part, Vec<Value>>,
    /// The items of a lock that a person has approved. Each is accepted when it is first seen.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub locked: Hashes,
    /// For an accepted item that names the folder it ran in: the hash of its shape there, and its own.
    shapes: BTreeMap<String, String>,
    /// The lists that the first handshake declared.
    declared: Option<BTreeSet<Part>>,
    /// Hashes of hostile items that a person let in all the same.
    overruled: BTreeSet<String>,
    pub withheld: Vec<Withheld>,
    /// The latest tools and prompts that were withheld until the server stopped listing them.
    unlisted: Vec<(Part, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Use {
    pub name: Option<String>,
    /// The file that declares it, if that is the user's own, and otherwise its project.
    pub place: PathBuf,
    /// A hash of its target without versions.
    pub family: String,
}

/// The instructions count as a list with one item, or none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Part {
    Instructions,
    /// Errors, notifications and the server's own requests. They are scanned, and never pinned.
    Messages,
    #[serde(untagged)]
    List(List),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub part: Part,
    pub item: Value,
    /// What its text orders, if it is hostile. Otherwise it is new or changed.
    pub order: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shape: Option<String>,
}

/// Some items of one part, as a server sent them.
pub(crate) struct Showing<'a> {
    pub part: Part,
    pub items: &'a [Value],
    /// The reason for each hostile one, by its place.
    pub orders: HashMap<usize, String>,
    pub surroundings: &'a Surroundings,
}

impl Part {
    pub fn of_a_catalog() -> impl Iterator<Item = Self> {
        List::ALL.map(Self::List).into_iter().chain([Self::Instructions])
    }

    /// `root` has the shape of a catalog.
    pub(crate) fn items_in(self, root: &Value) -> &[Value] {
        match (self, &root["initialize"]["instructions"]) {
            (Self::List(list), _) => root[list.key()].as_array().map_or(&[], Vec::as_slice),
            (_, text) if text.is_null() || text == "" => &[],
            (_, text) => std::slice::from_ref(text),
        }
    }

    pub fn name_of(self, item: &Value) -> &str {
        match self {
            Self::Instructions => "instructions",
            Self::Messages => item["method"].as_str().unwrap_or("reply"),
            Self::List(list) => item[list.identity()].as_str().unwrap_or_default(),
        }
    }

    /// A catalog with only these items.
    pub fn catalog(self, items: &[Value]) -> Catalog {
        let mut catalog = Catalog::default();
        self.add_to(&mut catalog, items);
        catalog
    }

    fn add_to(self, catalog: &mut Catalog, items: &[Value]) {
        match (self, items) {
            (Self::Instructions | Self::Messages, [text, ..]) => {
                catalog.set("initialize", json!({"instructions": text}))
            }
            (Self::Instructions | Self::Messages, []) => {}
            (Self::List(list), _) => catalog.extend(list, items.to_vec()),
        }
    }
}

impl Pin {
    /// Accepts a whole catalog and nothing else. With an empty one, everything needs approval.
    pub fn accept_only(&mut self, catalog: &Catalog) {
        let second = &catalog.root()[SECOND_CONNECTION];
        // A server may advertise a little differently in each lifecycle, and the grade covers both.
        let items = |part: Part| (part, [part.items_in(catalog.root()), part.items_in(second)].concat());
        self.approved = Part::of_a_catalog().map(items).collect();
        self.locked.clear();
        self.recipe.clear();
        self.shapes.clear();
        self.withheld.clear();
    }

    /// Accepts the items that have these hashes, and nothing else. Those that `live` has are noted for later diffs.
    pub fn hold_to(&mut self, locked: &Hashes, live: Option<(&Catalog, &Surroundings)>) {
        self.accept_only(live.map_or(&Catalog::default(), |(catalog, _)| catalog));
        if let Some((_, surroundings)) = live {
            for (part, items) in &mut self.approved {
                items.retain(|item| reviewed::is_among(locked, *part, item, surroundings));
            }
        }
        self.locked.clone_from(locked);
    }

    /// The latest accepted version of each item, and the same with all that is withheld let through.
    pub fn before_and_after(&self) -> [Catalog; 2] {
        [&[][..], &self.withheld].map(|withheld| {
            let mut catalog = Catalog::default();
            for part in Part::of_a_catalog() {
                let waiting = withheld.iter().filter(|waiting| waiting.part == part).map(|waiting| &waiting.item);
                let items = self.approved.get(&part).into_iter().flatten().chain(waiting);
                let latest: BTreeMap<_, _> = items.map(|item| (part.name_of(item), item.clone())).collect();
                part.add_to(&mut catalog, &Vec::from_iter(latest.into_values()));
            }
            catalog
        })
    }

    /// What a server keeps of its pin at a new target.
    pub(crate) fn succeeding(earlier: &Self) -> Self {
        Self { uses: BTreeSet::new(), withheld: Vec::new(), ..earlier.clone() }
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

    /// Which of the items may pass. On first use, so do those with a new name, and they are pinned. A hostile one never
    /// passes on trust, and nor does a second version of a pinned one.
    pub(crate) fn screen(
        &mut self,
        Showing { part, items, orders, surroundings }: &Showing<'_>,
        is_first_use: bool,
    ) -> Vec<bool> {
        let (part, mut accepted) = (*part, Vec::new());
        let mut versions: HashMap<_, Vec<_>> = HashMap::new();
        for version in self.approved.get(&part).into_iter().flatten() {
            versions.entry(part.name_of(version)).or_default().push(version);
        }
        let names: HashSet<_> = items.iter().map(|item| part.name_of(item)).collect();
        self.withheld.retain(|earlier| earlier.part != part || !names.contains(part.name_of(&earlier.item)));
        let mut passes = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let (earlier, order) = (versions.get(part.name_of(item)), orders.get(&index));
            let known = self.accepted_as(part, item, earlier.map_or(&[], Vec::as_slice), surroundings);
            let order =
                order.filter(|_| !known.iter().chain([&hash(item)]).any(|version| self.overruled.contains(version)));
            let is_new = (is_first_use && earlier.is_none())
                || (known.is_none() && reviewed::is_among(&self.locked, part, item, surroundings));
            passes.push(order.is_none() && (known.is_some() || is_new));
            if known.is_none() || order.is_some() {
                let shape = surroundings.are_named_in(item).then(|| hash(&surroundings.shape(part, item)));
                let sighted = Withheld { part, item: item.clone(), order: order.cloned(), shape };
                if passes[index] { &mut accepted } else { &mut self.withheld }.push(sighted);
            }
        }
        if is_first_use {
            self.approved.entry(part).or_default();
        }
        for item in accepted {
            self.accept(item);
        }
        passes
    }

    /// Notes a hostile message for a person to see, unless one has let it in. Returns whether it may pass.
    pub(crate) fn screen_message(&mut self, message: &Value, order: &str) -> bool {
        let sighted = Withheld { part: Part::Messages, item: message.clone(), order: Some(order.into()), shape: None };
        let is_overruled = self.overruled.contains(&hash(message));
        let kept = self.withheld.iter().filter(|earlier| earlier.part == Part::Messages).count();
        if !is_overruled && kept < KEPT_MESSAGES && !self.withheld.contains(&sighted) {
            self.withheld.push(sighted);
        }
        is_overruled
    }

    /// For the end of a listing, which had these names.
    pub(crate) fn drop_unlisted(&mut self, part: Part, listed: &HashSet<String>) {
        let is_gone = |withheld: &mut Withheld| withheld.part == part && !listed.contains(part.name_of(&withheld.item));
        let gone: Vec<_> =
            self.withheld.extract_if(.., is_gone).map(|gone| (part, part.name_of(&gone.item).to_owned())).collect();
        if matches!(part, Part::List(List::Tools | List::Prompts)) {
            self.unlisted.retain(|(of, name)| *of != part || !listed.contains(name));
            self.unlisted.splice(..0, gone);
            self.unlisted.truncate(KEPT_NAMES);
        }
    }

    /// Whether a call to this name is refused, even though the server does not list it now.
    pub(crate) fn withholds(&self, part: Part, name: &str) -> bool {
        // A resource that is merely new could be read if it were not listed at all.
        if part == Part::List(List::Resources) && self.versions(part, name).next().is_none() {
            return false;
        }
        self.withheld.iter().any(|withheld| withheld.part == part && part.name_of(&withheld.item) == name)
            || self.unlisted.contains(&(part, name.into()))
    }

    pub fn names(&self, part: Part) -> impl Iterator<Item = &str> {
        self.approved.get(&part).into_iter().flatten().map(move |item| part.name_of(item))
    }

    /// The accepted versions of the item, the latest last.
    pub fn versions(&self, part: Part, name: &str) -> impl DoubleEndedIterator<Item = &Value> {
        self.approved.get(&part).into_iter().flatten().filter(move |item| part.name_of(item) == name)
    }

    pub fn approve(&mut self, shown: &Withheld) {
        if shown.order.is_some() {
            self.overruled.insert(hash(&shown.item));
        }
        self.withheld.retain(|withheld| withheld != shown);
        if shown.part != Part::Messages {
            self.accept(shown.clone());
        }
    }

    fn accept(&mut self, Withheld { part, item, shape, .. }: Withheld) {
        if let Some(shape) = shape {
            self.shapes.insert(shape, hash(&item));
        }
        self.approved.entry(part).or_default().push(item);
    }

    /// The hash of the accepted version that the item is, or differs from only in what changes by itself.
    fn accepted_as(
        &self,
        part: Part,
        item: &Value,
        versions: &[&Value],
        surroundings: &Surroundings,
    ) -> Option<String> {
        if versions.contains(&item) {
            return Some(hash(item));
        }
        if versions.is_empty() && !surroundings.are_named_in(item) {
            return None;
        }
        let shape = hash(&surroundings.shape(part, item));
        let alike = versions.iter().find(|version| hash(&surroundings.shape(part, version)) == shape);
        alike.map(|version| hash(version)).or_else(|| self.shapes.get(&shape).cloned())
    }
}

/// Neither key order nor list order matters.
fn hash(item: &Value) -> String {
    hex::encode(fingerprint::of_value(item))
}
