//! As much of a value as can be known without running anything.

use std::rc::Rc;

use crate::{Private, syntax::Function};

/// Stands in a value's text for what is not known.
pub const UNKNOWN: char = '\u{fffd}';
/// Stands in a value's text for what was downloaded or decoded, so that its place in a command is known.
pub const FOREIGN: char = '\u{fffc}';
const LONGEST_TEXT: usize = 8192;
const MOST_ELEMENTS: usize = 64;
const MOST_ORIGINS: usize = 12;

#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    Private(Private),
    /// From this address. A connection to it counts as one.
    Download(String),
    Decoded,
}

#[derive(Clone, Default)]
pub struct Value {
    pub text: String,
    pub origins: Vec<Origin>,
    /// Its elements and their keys, if it is a list or an object that the code spells out.
    pub elements: Rc<Vec<(String, Value)>>,
    pub function: Option<Rc<Function>>,
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The label tells one unknown value from another, as a temporary file's name must be.
    pub fn unknown(label: impl std::fmt::Display) -> Self {
        Self::text(format!("{UNKNOWN}{label}{UNKNOWN}"))
    }

    pub fn from(origin: Origin) -> Self {
        let stand_in = if matches!(origin, Origin::Private(_)) { UNKNOWN } else { FOREIGN };
        Self { origins: vec![origin], ..Self::text(stand_in) }
    }

    pub fn private(private: Private) -> Self {
        Self::from(Origin::Private(private))
    }

    pub fn join<'v>(values: impl IntoIterator<Item = &'v Self>, separator: &str) -> Self {
        let mut joined = Self::default();
        for value in values {
            joined.append(value, separator);
        }
        joined
    }

    pub fn list(mut elements: Vec<(String, Self)>) -> Self {
        let joined = Self::join(elements.iter().map(|(_, value)| value), " ");
        if elements.len() > MOST_ELEMENTS {
            return joined;
        }
        // Only two levels are kept, so that a value which holds itself cannot grow without end.
        let shallow = |(key, value): &(String, Self)| (key.clone(), Self { elements: Rc::default(), ..value.clone() });
        for (_, value) in &mut elements {
            value.elements = Rc::new(value.elements.iter().map(shallow).collect());
        }
        Self { elements: Rc::new(elements), ..joined }
    }

    pub fn append(&mut self, other: &Self, separator: &str) {
        if self.text.is_empty() && self.origins.is_empty() {
            self.clone_from(other);
            return;
        }
        if !other.text.is_empty() {
            if self.text.len() + other.text.len() < LONGEST_TEXT {
                self.text.extend([separator, &other.text]);
            }
            if !self.elements.is_empty() {
                self.elements = Rc::default();
            }
        }
        self.add_origins(other);
    }

    /// Adds to a list or a text.
    pub fn grow(&mut self, other: &Self) {
        let mut elements = std::mem::take(&mut self.elements);
        self.append(other, " ");
        if (1..MOST_ELEMENTS).contains(&elements.len()) {
            let added = if other.elements.is_empty() { &[(String::new(), other.clone())][..] } else { &other.elements };
            Rc::make_mut(&mut elements).extend_from_slice(added);
            self.elements = elements;
        }
    }

    /// The same, but for single credentials and the `.env` file that they are picked from.
    pub fn without_secrets(&self) -> Self {
        let mut rest = self.clone();
        rest.origins.retain(|origin| match origin {
            Origin::Private(Private::Secret(_)) => false,
            Origin::Private(Private::File(place)) => !place.is_the_projects(),
            _ => true,
        });
        rest
    }

    pub fn without_environment(&self) -> Self {
        let mut rest = self.clone();
        rest.origins.retain(|origin| *origin != Origin::Private(Private::Environment));
        rest
    }

    pub fn add_origins(&mut self, other: &Self) {
        for origin in &other.origins {
            let has_room = self.origins.len() < MOST_ORIGINS
                || !matches!(origin, Origin::Private(Private::Secret(_)) | Origin::Download(_));
            if has_room && !self.origins.contains(origin) {
                self.origins.push(origin.clone());
            }
        }
    }

    /// With the other's origins too.
    pub fn merged(mut self, other: &Self) -> Self {
        self.add_origins(other);
        self
    }

    pub fn element(&self, key: &str) -> Option<&Self> {
        self.elements.iter().find(|(own, _)| own == key).map(|(_, value)| value)
    }

    /// One member of it. One variable is not the environment, and one field is not the file.
    pub fn member(&self, key: &Self) -> Self {
        if let Some(element) = self.element(&key.text).filter(|_| !key.text.is_empty()) {
            return element.clone();
        }
        let is_environment = |value: &Self| value.origins.contains(&Origin::Private(Private::Environment));
        if is_environment(self) && !is_environment(key) {
            return Self::variables(&key.text);
        }
        // A temporary file is known by the same text as its name.
        if key.text == "name" && self.origins.is_empty() {
            return self.clone();
        }
        if matches!(key.text.as_str(), "length" | "size" | "status" | "status_code" | "name") {
            return Self::unknown("");
        }
        if self.origins.is_empty() && self.text.starts_with(UNKNOWN) {
            return Self::unknown(key.text.replace(UNKNOWN, ""));
        }
        let is_a_wrapper = key.text.starts_with(|c: char| !c.is_alphabetic()) || key.text == "stdout";
        let mut member = if is_a_wrapper { self.clone() } else { self.part() };
        member.origins.retain(|origin| is_a_wrapper || *origin != Origin::Decoded);
        if member.elements.is_empty() { member } else { Self { origins: member.origins, ..Self::unknown("") } }
    }

    /// What is left after picking something out of it.
    pub fn part(&self) -> Self {
        let mut part = self.clone();
        for origin in &mut part.origins {
            if let Origin::Private(Private::File(place)) = origin {
                *origin = Origin::Private(Private::Secret(place.names[0].into()));
            }
        }
        part
    }

    /// The variables of the environment that the text names.
    pub fn variables(names: &str) -> Self {
        let mut value = match names {
            "SHELL" => Self::text("sh"),
            _ if names.contains("HOME") => Self::text("~"),
            _ => Self::unknown(names.replace(UNKNOWN, "")),
        };
        for name in names.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
            let is_secret = ["KEY", "TOKEN", "SECRET", "PASSWORD", "PASS", "CREDENTIALS", "PAT"]
                .iter()
                .any(|ending| name.rsplit('_').next() == Some(ending));
            if is_secret {
                value.add_origins(&Self::private(Private::Secret(name.into())));
            }
        }
        value
    }

    pub fn download(&self) -> Option<&str> {
        self.origins.iter().find_map(|origin| match origin {
            Origin::Download(address) => Some(address.as_str()),
            _ => None,
        })
    }

    /// Whether it is something that honest code seldom passes around.
    pub fn is_telling(&self) -> bool {
        let is_common = |origin: &Origin| matches!(origin, Origin::Download(_) | Origin::Private(Private::Secret(_)));
        !self.origins.iter().all(is_common)
    }

    pub fn starts_foreign(&self) -> bool {
        self.text.trim_start().starts_with(FOREIGN)
    }
}
