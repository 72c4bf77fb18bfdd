//! One file for each server's pinned catalog.

use std::path::{Path, PathBuf};

use doorman_files::{self as files, Problem};
use doorman_harness::{Identity, Launch, Machine, Server, document, guard_line::GuardLine};
use doorman_tape::sha256_hex;
use serde_json::{Value, json};

use crate::{
    pin::{self, Pin},
    screen::Store,
};

const SCRIPTS: [&str; 7] = [".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".sh"];

#[derive(Clone, PartialEq)]
pub struct PinFile(pub(crate) PathBuf);

impl PinFile {
    /// The guard cannot always see an entry, so it goes by its own arguments.
    pub fn of(launch: &Launch, name: Option<&str>, machine: &Machine) -> Self {
        let (mut facts, label) = (shown_facts(launch, name, machine), Identity::of(launch).label);
        // What a label hides of a URL may be all that tells two servers apart.
        let in_words = launch.words.iter().filter(|word| word.starts_with("http://") || word.starts_with("https://"));
        let urls = launch.url().map(Identity::normal_url).into_iter().chain(in_words.cloned());
        facts.extend(
            urls.filter(|url| !label.contains(url.as_str()) && label.contains(doorman_safety::secrets::MASK))
                .map(Value::from),
        );
        Self::named_by(facts, machine)
    }

    /// The first release's file for a target with a masked part, which such targets shared.
    pub(crate) fn shared_by(launch: &Launch, name: Option<&str>, machine: &Machine) -> Self {
        Self::named_by(shown_facts(launch, name, machine), machine)
    }

    pub fn of_server(server: &Server, machine: &Machine) -> Self {
        let line = GuardLine::of_words(&server.launch.words).filter(|_| server.is_guarded());
        let name = line.map_or(Some(server.name.clone()), |line| line.name);
        let mut launch = server.inner.clone();
        // The harness may expand a path before the guard sees it.
        if let Ok(started) = server.for_start(machine) {
            (launch.words, launch.urls) = (started.words, started.urls);
        }
        // The guard is not told which of its variables are the entry's.
        launch.env.clear();
        Self::of(&launch, name.as_deref(), machine)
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

    /// `change` may be called twice. One that changes nothing needs neither the lock nor leave to write.
    pub fn change<T>(&self, change: impl Fn(&mut Pin) -> T) -> Result<T, Problem> {
        let before = self.current()?;
        let mut pin = before.clone();
        let outcome = change(&mut pin);
        if pin == before {
            return Ok(outcome);
        }
        // Several guards and a person may share a pin, so the change that counts starts from the file, under the lock.
        let _lock = files::lock(&self.0.with_file_name(""))?;
        let mut pin = self.current()?;
        let outcome = change(&mut pin);
        pin.format = pin::FORMAT;
        files::replace(&self.0, &serde_json::to_string(&pin).map_err(|error| Problem::new(&self.0, error))?)?;
        Ok(outcome)
    }

    fn named_by(facts: Vec<Value>, machine: &Machine) -> Self {
        Self(folder(machine).join(format!("{}.json", &sha256_hex(Value::from(facts).to_string())[..16])))
    }
}

impl Store for PinFile {
    fn current(&self) -> Result<Pin, Problem> {
        Ok(self.read()?.unwrap_or_default())
    }

    fn update<T>(&self, change: impl Fn(&mut Pin) -> T) -> Result<T, Problem> {
        self.change(change)
    }
}

/// One command can be several servers: by its variables, which come with a name, or by the project's script.
fn shown_facts(launch: &Launch, name: Option<&str>, machine: &Machine) -> Vec<Value> {
    let project = runs_a_projects_script(launch).then(|| machine.project().to_string_lossy());
    vec![json!(Identity::of(launch).label), json!(name.filter(|_| launch.url().is_none())), json!(project)]
}

pub(crate) fn runs_a_projects_script(launch: &Launch) -> bool {
    let is_script = |word: &String| word.starts_with("./") || SCRIPTS.iter().any(|ending| word.ends_with(ending));
    launch.words.iter().any(|word| Path::new(word).is_relative() && is_script(word))
}

fn folder(machine: &Machine) -> PathBuf {
    machine.doorman_folder().join("pins")
}
