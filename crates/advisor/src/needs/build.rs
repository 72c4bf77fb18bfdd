//! What a build already has.

use std::collections::BTreeMap;

use doorman_guard::{Part, PinFile};
use doorman_harness::{Inventory, Machine, Server, front_matter};
use doorman_safety::text::shorten;
use doorman_tape::protocol::List;
use serde::Serialize;

use crate::installed::key_of;

/// These say where a server comes from or is hosted, and not what it is for.
const ORIGINS: [&str; 13] = [
    "github:",
    "github.com/",
    "io.github.",
    ".github.io",
    "gitlab.com/",
    ".vercel.app",
    ".netlify.app",
    ".herokuapp.com",
    ".onrender.com",
    ".railway.app",
    ".azurewebsites.net",
    ".amazonaws.com",
    ".supabase.co/functions",
];
const DESCRIPTION_BYTES: usize = 300;

#[derive(Serialize)]
pub struct Holding {
    /// `server`, `skill` or `agent`.
    pub kind: &'static str,
    pub name: String,
    /// A server's masked target, or the description in the front matter.
    pub about: String,
    #[serde(skip)]
    pub url: Option<String>,
    #[serde(skip)]
    pub offers: [bool; 12],
}

pub fn holdings(machine: &Machine, inventory: &Inventory) -> Vec<Holding> {
    let mut holdings: Vec<_> = inventory.in_use().map(|server| of_server(server, machine)).collect();
    for (kind, definitions) in [("skill", front_matter::skills(machine)), ("agent", front_matter::agents(machine))] {
        holdings.extend(definitions.iter().map(|definition| Holding {
            kind,
            name: definition.name.clone(),
            about: shorten(definition.description(), DESCRIPTION_BYTES).into(),
            url: None,
            // An agent has no reach of its own.
            offers: if kind == "skill" {
                crate::categories::offered_by(&definition.name, definition.description())
            } else {
                [false; 12]
            },
        }));
    }
    let mut seen = std::collections::HashSet::new();
    holdings.retain(|holding| seen.insert((holding.kind, holding.name.clone())));
    holdings
}

/// Its tools are known only if the guard has seen them.
fn of_server(server: &Server, machine: &Machine) -> Holding {
    let pin = PinFile::of_server(server, machine).read().ok().flatten().unwrap_or_default();
    let tools: Vec<_> = pin.names(Part::List(List::Tools)).collect();
    // The folders of a path are the user's, and say nothing of the server.
    let words = server
        .identity
        .label
        .split(' ')
        .map(|word| if word.starts_with(['/', '~', '.']) { word.rsplit('/').next().unwrap_or(word) } else { word });
    let name = own_name(&format!("{} {}", server.name, words.collect::<Vec<_>>().join(" ")));
    Holding {
        kind: "server",
        name: server.name.clone(),
        about: server.identity.label.clone(),
        url: key_of(server),
        offers: crate::categories::offered_by(&name, &tools.join(" ")),
    }
}

pub fn own_name(text: &str) -> String {
    ORIGINS.iter().fold(text.to_lowercase(), |text, origin| text.replace(origin, " "))
}

/// The servers in use that the service could have graded, by normalised URL or package URL.
pub fn installed_urls(inventory: &Inventory) -> BTreeMap<String, &Server> {
    inventory.in_use().filter_map(|server| Some((key_of(server)?, server))).collect()
}
