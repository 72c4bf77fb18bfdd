//! One file for each server's pinned catalog.

use std::path::PathBuf;

use doorman_files as files;
use doorman_files::Problem;
use doorman_harness::{Machine, document};
use doorman_rules::pin::{self, Pin};

#[derive(Clone)]
pub struct PinFile(PathBuf);

impl PinFile {
    pub fn of(machine: &Machine, key: &str) -> Self {
        Self(folder(machine).join(format!("{key}.json")))
    }

    pub fn all(machine: &Machine) -> Vec<Self> {
        files::with_extension(&folder(machine), "json", 0).into_iter().map(Self).collect()
    }

    /// What `doorman approve` takes where the server has no name.
    pub fn key(&self) -> String {
        self.0.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    /// A damaged file is an error, since starting afresh would accept whatever the server says now.
    pub fn read(&self) -> Result<Option<Pin>, Problem> {
        let Some(text) = files::read(&self.0)? else { return Ok(None) };
        let pin = serde_json::from_value::<Pin>(document::parse(&self.0, &text)?)
            .ok()
            .filter(|pin| pin.format == pin::FORMAT);
        pin.map(Some)
            .ok_or_else(|| Problem::new(&self.0, "it is not a pin that this release can read; delete it to pin afresh"))
    }

    /// Several guards and a person may share a pin, so each change starts from the file.
    pub fn update<T>(&self, change: impl FnOnce(&mut Pin) -> T) -> Result<T, Problem> {
        let _lock = files::lock(self.0.parent().unwrap_or(&self.0))?;
        let before = self.read()?;
        let mut pin = before.clone().unwrap_or_default();
        pin.format = pin::FORMAT;
        let outcome = change(&mut pin);
        if before.as_ref() != Some(&pin) {
            files::replace(&self.0, &serde_json::to_string(&pin).map_err(|error| Problem::new(&self.0, error))?)?;
        }
        Ok(outcome)
    }
}

fn folder(machine: &Machine) -> PathBuf {
    machine.doorman_folder().join("pins")
}
