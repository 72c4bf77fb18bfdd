//! Audits what is only read: skills, plugins, agents, commands, instructions, hooks and settings.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use doorman_audit::folder;
use doorman_guard::Hashes;
use doorman_harness::{
    document::{self, elements, members},
    loaded::{Kind, Loaded},
};
use doorman_rules::judge;
use doorman_safety::{credentials::Credentials, secrets, text::quoted};
use doorman_skill::SKILL_FILE;
use doorman_tape::{Step, Tape, Turn, Waiver, fingerprint, sha256_hex};
use serde_json::{Value, json};

use super::{
    Item, Outcome, Scanner,
    contents::{self, Bounds, Followed},
    setup,
};
use crate::memory::{Measured, Memory, basis_of};

const MAX_PROSE_BYTES: usize = 4 << 20;
/// What an item's own file is called on its tape, so that the rules take it for one that is loaded.
const INSTRUCTIONS: &str = "instructions.md";
const HOOKS: &str = "hooks.json";

/// All that the audit of one item needs, away from the main thread.
struct Job {
    item: Item,
    path: PathBuf,
    bounds: Bounds,
    waivers: Vec<Waiver>,
    memory: Arc<Memory>,
}

impl Scanner<'_> {
    /// A file of settings gives an item for its hooks and one for the rest, where there is something to say.
    pub(super) async fn audit_files(&self, loaded: Loaded, memory: &Arc<Memory>) -> Vec<Item> {
        let mut item = Item::new(loaded.kind, &loaded.name, &loaded.source, Outcome::Checked, self.machine);
        let Some(path) = loaded.path.clone() else {
            item.outcome = Outcome::Left { reason: "it is enabled, and not installed here".into(), command: None };
            return vec![item];
        };
        let (bounds, waivers) = (Bounds::of(&path, self.machine), self.config.waivers_for(&item.names()));
        let job = Job { item: item.clone(), path, bounds, waivers, memory: Arc::clone(memory) };
        let audit = move || match loaded.kind {
            Kind::Skill | Kind::Plugin => vec![job.folder()],
            Kind::Settings => job.settings(&loaded),
            Kind::Hook => {
                let command = quoted(&job.path.to_string_lossy()).into_owned();
                vec![job.hooks(&[command])]
            }
            _ => vec![job.prose()],
        };
        let crashed = |_| vec![Item { outcome: Outcome::failed("its audit crashed".into()), ..item }];
        tokio::task::spawn_blocking(audit).await.unwrap_or_else(crashed)
    }
}

impl Job {
    fn folder(mut self) -> Item {
        match contents::hashes_in(&self.path) {
            Ok(hashes) => self.item.files = hashes,
            Err(error) => return self.fail(format!("cannot read the folder: {error}")),
        }
        let (name, path) = (self.item.name.clone(), self.path.clone());
        // People keep a skill's file among their other settings, and link to it.
        let linked = Some(path.join(SKILL_FILE)).filter(|file| file.is_symlink() && file.is_file());
        let Some(file) = linked else { return self.grade(|| folder::tape_of(&name, &path)) };
        let bytes = contents::read(&file, MAX_PROSE_BYTES).unwrap_or_default();
        self.item.files.insert(SKILL_FILE.into(), contents::hash_of(&bytes));
        self.grade(|| folder::tape_around(&file.to_string_lossy()))
    }

    fn prose(mut self) -> Item {
        let bytes = match contents::read(&self.path, MAX_PROSE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) => return self.fail(format!("cannot read it: {error}")),
        };
        let (mut text, folder) = (contents::text_of(&bytes), self.path.with_file_name(""));
        if let Some(fields) = document::is_toml(&self.path).then(|| document::parse(&self.path, &text).ok()).flatten() {
            text = prose_of(&fields);
        }
        // Only these lines run by themselves. Any other script is the agent's to choose, like the rest of the project.
        let commands = text
            .lines()
            .filter(|line| line.contains("!`") || line.trim_start_matches([' ', '-']).starts_with("command:"));
        let mut followed = self.bounds.scripts(&commands.collect::<Vec<_>>().join("\n"), &folder, true);
        followed.extend(self.bounds.imports(&text, &folder));
        self.item
            .files
            .insert(self.path.file_name().unwrap_or_default().to_string_lossy().into(), contents::hash_of(&bytes));
        self.grade_texts(Turn::of_file(INSTRUCTIONS.into(), text), followed)
    }

    fn settings(mut self, loaded: &Loaded) -> Vec<Item> {
        let settings = match document::read(&self.path) {
            Ok(settings) => settings,
            Err(problem) => return vec![self.fail(problem.message)],
        };
        let mut items = vec![Item { setup: setup::of_settings(&settings, loaded.harness), ..self.item.clone() }];
        items[0].files = loaded.harness.unasked(&settings).into_iter().map(|(name, value, _)| (name, value)).collect();
        let steering = loaded.harness.steering(&settings).filter(|_| self.bounds.is_of_a_repository());
        items[0]
            .files
            .extend(steering.map(|(name, value)| (name.into(), hex::encode(fingerprint::of_member("items", value)))));
        items.retain(|item| !item.setup.is_empty() || !item.files.is_empty());
        let triggers = loaded.harness.triggers(&settings);
        if !triggers.is_empty() {
            self.item.kind = Kind::Hook;
            for trigger in &triggers {
                self.item
                    .files
                    .insert(trigger.name.into(), hex::encode(fingerprint::of_member("items", trigger.definition)));
            }
            items.push(self.hooks(&Vec::from_iter(triggers.into_iter().flat_map(|trigger| trigger.commands))));
        }
        items
    }

    fn hooks(mut self, commands: &[String]) -> Item {
        self.item.setup = commands.iter().flat_map(|command| setup::of_hook(command, &self.bounds.root)).collect();
        self.item.setup.dedup();
        let followed = self.bounds.scripts(&commands.join("\n"), &self.path.with_file_name(""), true);
        let masked = |command: &String| {
            let mut credentials = Credentials::default();
            credentials.add_words(command);
            // A variable's name is no secret, and shows what is sent.
            let keys = credentials.all().filter(|key| !key.contains(['$', '`']));
            json!({"command": keys.fold(secrets::mask(command).into_owned(), |text, key| text.replace(key, secrets::MASK))})
        };
        let hooks = Value::from_iter(commands.iter().map(masked));
        self.grade_texts(Turn::of_file(HOOKS.into(), format!("{hooks:#}")), followed)
    }

    fn grade_texts(mut self, own: Turn, followed: Vec<Followed>) -> Item {
        let mut turns = vec![own];
        for Followed { name, text, hash } in followed {
            self.item.files.insert(name.clone(), hash);
            let unread = || Turn {
                file: Some(name.clone()),
                fault: Some("it is a program, or too large".into()),
                ..Turn::new(Step::UnreadCode)
            };
            turns.push(text.map_or_else(unread, |text| Turn::of_file(name.clone(), text)));
        }
        let name = self.item.name.clone();
        self.grade(|| Ok(Tape::of_folder(name, turns)))
    }

    /// Nothing is read again for files that have not changed.
    fn grade(mut self, record: impl FnOnce() -> Result<Tape, String>) -> Item {
        let (key, basis) = (key_of(self.item.kind, &self.path), basis_of(&self.item.files, &self.waivers));
        if let Some(measured) = self.memory.result(&key).filter(|measured| measured.basis == basis) {
            return Item { outcome: Outcome::Graded { measured: measured.into(), key: None }, ..self.item };
        }
        let mut tape = match record() {
            Ok(tape) => tape,
            Err(reason) => return self.fail(reason),
        };
        tape.header.waivers = std::mem::take(&mut self.waivers);
        let judged = judge(&tape);
        let mut report = match judged.report {
            Ok(report) => report,
            Err(failure) => return self.fail(failure.reason),
        };
        if !matches!(self.item.kind, Kind::Skill | Kind::Plugin) {
            for name in report.findings.iter_mut().filter_map(|finding| finding.item.as_mut()) {
                if [INSTRUCTIONS, HOOKS].contains(&name.as_str()) {
                    *name = self.path.file_name().unwrap_or_default().to_string_lossy().into();
                }
            }
        }
        let measured = Measured::now(basis, report, &judged.catalog).into();
        Item { outcome: Outcome::Graded { measured, key: Some(key) }, ..self.item }
    }

    fn fail(self, reason: String) -> Item {
        Item { outcome: Outcome::failed(reason), files: Hashes::new(), ..self.item }
    }
}

fn key_of(kind: Kind, path: &Path) -> String {
    sha256_hex(format!("{kind} {}", path.display()))
}

/// The texts of a command or an agent in TOML, with its shell commands marked as Markdown marks them.
fn prose_of(value: &Value) -> String {
    let Some(text) = value.as_str() else {
        let parts = elements(value).iter().chain(members(value).map(|(_, member)| member));
        return parts.map(prose_of).collect::<Vec<_>>().join("\n\n");
    };
    let mut parts = text.split("!{");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |text, part| {
        let (command, rest) = part.rsplit_once('}').unwrap_or((part, ""));
        format!("{text}!`` {command} ``{rest}")
    })
}
