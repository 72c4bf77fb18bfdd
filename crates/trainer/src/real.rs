//! The catalogs of real servers, which serve as honest examples.

use std::{fs, path::Path};

use anyhow::Context;
use doorman_rules::read_catalog;
use doorman_tape::{Tape, catalog::Catalog, sha256_hex};

use crate::{file_name, files_in};

pub struct Server {
    pub name: String,
    pub catalog: Catalog,
}

impl Server {
    /// Decided by the name alone, so that adding a server moves no other across the line.
    pub fn is_held_out(&self) -> bool {
        sha256_hex(&self.name).as_str() < "55"
    }
}

pub fn read_all(folder: &Path) -> anyhow::Result<Vec<Server>> {
    let read = |path: &Path| Ok(Server { name: file_name(path), catalog: parse(&fs::read_to_string(path)?)? });
    files_in(folder, "json")?
        .iter()
        .map(|path| anyhow::Result::<_>::with_context(read(path), || path.display().to_string()))
        .collect()
}

pub fn parse(json: &str) -> anyhow::Result<Catalog> {
    Ok(read_catalog(&Tape::of_saved(String::new(), json)?)?)
}
