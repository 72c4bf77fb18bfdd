//! The members of a JSON object from a stranger, left unparsed until they are asked for.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// In their order. A key that is sent twice is an error, since another reader might take the other one.
#[derive(Default)]
pub struct Members<'a>(Vec<(Key<'a>, &'a RawValue)>);

/// By itself, a `Cow` is always read as a copy.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Members<'a> {
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(key, value)| (&*key.0, *value))
    }

    pub fn contains(&self, key: &str) -> bool {
        self.iter().any(|(name, _)| name == key)
    }

    /// `None` if it is absent or null.
    pub fn raw(&self, key: &str) -> Option<&'a RawValue> {
        self.iter().find(|(name, value)| *name == key && value.get() != "null").map(|(_, value)| value)
    }

    /// An error if it is present and of another type.
    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> serde_json::Result<Option<T>> {
        self.raw(key).map(|value| serde_json::from_str(value.get())).transpose()
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::with_capacity(16)))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        let mut keys: Vec<_> = self.iter().map(|(key, _)| (key.len(), key)).collect();
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(A::Error::custom("a key is sent twice"));
        }
        Ok(self)
    }
}
