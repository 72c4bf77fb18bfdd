//! Every string in a catalog, at any depth, keys included. Each distinct one is held once, with all its places.

use doorman_tape::catalog::{FILE_INSTRUCTIONS, SECOND_CONNECTION, push_key};
use foldhash::HashMap;
use serde_json::Value;

use crate::Setting;

/// Shorter strings, most of them schema keywords, can hold neither an order nor a secret.
const SHORTEST_PLAIN: usize = 16;

pub struct Texts<'a> {
    pub distinct: Vec<Text<'a>>,
    nodes: Vec<Node<'a>>,
}

pub struct Text<'a> {
    pub text: &'a str,
    pub places: Vec<Place>,
}

#[derive(Clone, Copy)]
pub struct Place(u32);

struct Node<'a> {
    parent: Option<Place>,
    step: Step<'a>,
    setting: Setting,
}

enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

impl<'a> Texts<'a> {
    pub fn of(root: &'a Value) -> Self {
        let mut texts = Self { distinct: Vec::new(), nodes: Vec::new() };
        texts.visit(root, None, &mut HashMap::default());
        texts
    }

    /// Pointers are built on demand, because few places ever need one.
    pub fn pointer(&self, place: Place) -> String {
        let node = |place: Place| &self.nodes[place.0 as usize];
        let path: Vec<_> = std::iter::successors(Some(node(place)), |child| child.parent.map(node)).collect();
        let mut pointer = String::new();
        let _ = path.iter().rev().all(|node| match node.step {
            Step::Key(key) => push_key(&mut pointer, key),
            Step::Index(index) => push_key(&mut pointer, &index.to_string()),
        });
        pointer
    }

    pub fn setting(&self, place: Place) -> Setting {
        self.nodes[place.0 as usize].setting
    }

    fn visit(&mut self, value: &'a Value, place: Option<Place>, seen: &mut HashMap<&'a str, usize>) {
        match value {
            Value::String(text) => self.add(text, place, seen),
            Value::Array(elements) => {
                for (index, element) in elements.iter().enumerate() {
                    let child = self.child(place, Step::Index(index));
                    self.visit(element, child, seen);
                }
            }
            Value::Object(members) => {
                for (key, member) in members {
                    let child = self.child(place, Step::Key(key));
                    self.add(key, child, seen);
                    self.visit(member, child, seen);
                }
            }
            _ => {}
        }
    }

    fn child(&mut self, parent: Option<Place>, step: Step<'a>) -> Option<Place> {
        let above = parent.map(|parent| &self.nodes[parent.0 as usize]);
        let setting = match (above, &step) {
            (None | Some(Node { parent: None, step: Step::Key(SECOND_CONNECTION), .. }), Step::Key(key)) => {
                Setting::of_part(key)
            }
            (Some(Node { setting: Setting::Aside, .. }), Step::Key(FILE_INSTRUCTIONS)) => Setting::Skill,
            _ => above.map_or(Setting::Server, |above| above.setting),
        };
        self.nodes.push(Node { parent, step, setting });
        Some(Place(self.nodes.len() as u32 - 1))
    }

    fn add(&mut self, text: &'a str, place: Option<Place>, seen: &mut HashMap<&'a str, usize>) {
        if text.len() < SHORTEST_PLAIN && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return;
        }
        let index = *seen.entry(text).or_insert_with(|| {
            self.distinct.push(Text { text, places: Vec::new() });
            self.distinct.len() - 1
        });
        self.distinct[index].places.extend(place);
    }
}
