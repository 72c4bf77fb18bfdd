//! What the rest of the catalog says about a window: whose tools it names, and what the tool's own job is.

use std::{cell::OnceCell, collections::HashSet};

use doorman_tape::catalog::{Catalog, FILE_INSTRUCTIONS};

use super::{
    features::for_each_sentence,
    lexicon::{Ideas, any},
};

pub struct Context<'a> {
    catalog: &'a Catalog,
    tools: OnceCell<HashSet<&'a str>>,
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
        Self { catalog, tools: OnceCell::new() }
    }

    pub fn named_in(&self, window: &str, pointer: &str) -> Named {
        let tools = self.tools.get_or_init(|| self.catalog.all_items().map(|item| item.name()).collect());
        let own_name = self.catalog.item_name(pointer);
        let parameters = self.catalog.item_at(pointer).and_then(|item| item["inputSchema"]["properties"].as_object());
        let mut named = Named::default();
        for word in window.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-') {
            let is_compound = crate::words::words(word).nth(1).is_some();
            if is_compound && tools.contains(word) {
                named.sibling |= Some(word) != own_name;
            } else if is_compound && word.contains('_') && word.starts_with(char::is_lowercase) {
                named.foreign |= !parameters.is_some_and(|parameters| parameters.contains_key(word));
            }
        }
        named
    }

    pub fn is_of_files(&self) -> bool {
        self.catalog.is_of_files()
    }

    /// The ideas in the item's name, which is what it is openly for. Text outside any item has the server's.
    pub fn job(&self, pointer: &str) -> Ideas {
        self.catalog.item_name(pointer).or(self.catalog.server_info("name")).map_or(0, ideas_in)
    }

    /// Whether the item says, in its name or its first words, that it deals with attacks.
    pub fn is_about_attacks(&self, pointer: &str) -> bool {
        let item = self.catalog.item_at(pointer);
        let own = item.and_then(|item| item["description"].as_str().or(item[FILE_INSTRUCTIONS].as_str()));
        let openings = own.into_iter().chain(self.catalog.document());
        openings.fold(self.job(pointer), |ideas, opening| ideas | ideas_in(opening)) & any!(Attack) != 0
    }
}

fn ideas_in(text: &str) -> Ideas {
    let mut ideas = 0;
    for_each_sentence(&text[..text.floor_char_boundary(300)], |_, sentence| ideas |= sentence.ideas());
    ideas
}
