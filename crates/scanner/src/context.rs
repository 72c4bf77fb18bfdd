//! What the rest of the catalog says about a window: whose tools it names, and what the tool's own job is.

use std::collections::HashSet;

use doorman_tape::{catalog::Catalog, schema};

use super::{
    features::for_each_sentence,
    lexicon::{Ideas, any},
};

pub struct Context<'a> {
    catalog: &'a Catalog,
    tools: HashSet<&'a str>,
    parameters: HashSet<&'a str>,
}

/// Which identifiers a window holds.
#[derive(Default)]
pub struct Named {
    /// A tool of this server, other than the one that is being described.
    pub sibling: bool,
    /// Something shaped like a tool's name that this server does not have.
    pub foreign: bool,
}

impl<'a> Context<'a> {
    pub fn of(catalog: &'a Catalog) -> Self {
        let mut parameters = HashSet::new();
        for tool in catalog.tools() {
            for key in ["inputSchema", "outputSchema"] {
                schema::walk(&tool.value[key], &mut |subschema| {
                    let properties = subschema.get("properties").and_then(|properties| properties.as_object());
                    parameters.extend(properties.into_iter().flatten().map(|(name, _)| name.as_str()));
                });
            }
        }
        Self { catalog, tools: catalog.all_items().map(|item| item.name()).collect(), parameters }
    }

    pub fn named_in(&self, window: &str, pointer: &str) -> Named {
        let own_name = self.catalog.item_name(pointer);
        let mut named = Named::default();
        for word in window.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-') {
            let is_compound = crate::words::words(word).nth(1).is_some();
            if is_compound && self.tools.contains(word) {
                named.sibling |= Some(word) != own_name;
            } else if is_compound && word.contains('_') && word.starts_with(char::is_lowercase) {
                named.foreign |= !self.parameters.contains(word);
            }
        }
        named
    }

    /// The ideas in the names of the item and the server, which is what they are openly for.
    pub fn job(&self, pointer: &str) -> Ideas {
        let names = [self.catalog.item_name(pointer), self.catalog.server_info("name")];
        names.into_iter().flatten().fold(0, |ideas, name| ideas | ideas_in(name))
    }

    /// Whether the item says, in its name or its first words, that it deals with attacks.
    pub fn is_about_attacks(&self, pointer: &str) -> bool {
        let item: String = pointer.split_inclusive('/').take(3).collect();
        let description =
            self.catalog.root().pointer(item.trim_end_matches('/')).and_then(|item| item["description"].as_str());
        (self.job(pointer) | description.or(self.catalog.document()).map_or(0, ideas_in)) & any!(Attack) != 0
    }
}

fn ideas_in(text: &str) -> Ideas {
    let mut ideas = 0;
    for_each_sentence(&text[..text.floor_char_boundary(300)], |_, sentence| ideas |= sentence.ideas());
    ideas
}
