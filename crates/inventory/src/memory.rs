//! The latest result for each server and file that was audited here. All of it can be measured again, so a file that is
//! missing or damaged is as good as empty.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::Duration,
};

use doorman_api::Report;
use doorman_files::{self as files, Problem};
use doorman_grade::Band;
use doorman_guard::Hashes;
use doorman_harness::{Machine, Server};
use doorman_rules::Judged;
use doorman_tape::{Tape, Waiver, catalog::Catalog, sha256_hex};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use crate::scan::{Mention, mentions_in};

const RESULTS: &str = "results.json";
const KEPT_FOR: Duration = Duration::from_secs(180 * 24 * 3600);
const MOST_RESULTS: usize = 5000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Measured {
    /// A hash of all that the report follows from, but for what a server said.
    pub basis: String,
    pub at: Timestamp,
    pub report: Report,
    pub mentions: Vec<Mention>,
}

pub struct Memory {
    folder: PathBuf,
    results: BTreeMap<String, Box<RawValue>>,
}

/// A server is known by what it runs or reaches, whatever it is called.
pub fn key_of(server: &Server) -> String {
    key_at(&server.identity.sha256, server.project.as_deref())
}

pub fn key_at(identity: &str, project: Option<&Path>) -> String {
    sha256_hex(json!([identity, project.map(Path::to_string_lossy)]).to_string())
}

/// A result holds only for these files and waivers, and this very program.
pub fn basis_of(files: &Hashes, waivers: &[Waiver]) -> String {
    static PROGRAM: LazyLock<String> = LazyLock::new(|| {
        let file = std::env::current_exe().and_then(fs::metadata);
        format!("{:?}", file.map(|file| (file.len(), file.modified().ok())).ok())
    });
    sha256_hex(json!([env!("CARGO_PKG_VERSION"), *PROGRAM, files, waivers]).to_string())
}

impl Measured {
    pub fn now(basis: String, report: Report, catalog: &Catalog) -> Self {
        Self { basis, at: Timestamp::now(), report, mentions: mentions_in(catalog) }
    }

    pub fn has_failed(&self) -> bool {
        self.report.summary.grade.grade == Band::F
    }

    /// Such as "F 49 (hostile) on 2027-01-05".
    pub fn described(&self) -> String {
        let grade = &self.report.summary.grade;
        let cause = grade.cause().map(|cause| format!(" ({cause})")).unwrap_or_default();
        format!("{} {}{cause} on {}", grade.grade, grade.score, self.at.strftime("%F"))
    }
}

impl Memory {
    pub fn of(machine: &Machine) -> Self {
        Self::in_folder(machine.doorman_folder().join("scans"))
    }

    fn in_folder(folder: PathBuf) -> Self {
        let results = fs::read(folder.join(RESULTS)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { folder, results: results.unwrap_or_default() }
    }

    pub fn result(&self, key: &str) -> Option<Measured> {
        serde_json::from_str(self.results.get(key)?.get()).ok()
    }

    /// From which a server's result can be derived again, with other waivers or by another release.
    pub fn tape(&self, key: &str) -> Option<Tape> {
        Tape::parse(&fs::read_to_string(self.folder.join(format!("{key}.jsonl"))).ok()?).ok()
    }

    pub fn keep_tape(&self, key: &str, tape: &str) {
        self.keep(&format!("{key}.jsonl"), tape);
    }

    /// The text behind a lock's hashes, if this machine has seen it.
    pub fn catalog(&self, items: &Hashes) -> Option<Catalog> {
        let text = fs::read_to_string(self.folder.join(name_of(items))).ok()?;
        doorman_rules::read_catalog(&Tape::of_saved(String::new(), &text).ok()?).ok()
    }

    pub fn keep_catalog(&self, items: &Hashes, catalog: &Catalog) {
        self.keep(&name_of(items), &catalog.root().to_string());
    }

    /// For an audit of one server, outside a scan.
    pub fn remember_audit(&self, key: &str, waivers: &[Waiver], judged: &Judged) -> Result<(), Problem> {
        let Ok(report) = &judged.report else { return Ok(()) };
        self.keep_tape(key, &judged.tape);
        self.remember([(key, &Measured::now(basis_of(&Hashes::new(), waivers), report.clone(), &judged.catalog))])
    }

    /// Adds these to whatever other commands have added since this one began.
    pub fn remember<'a>(&self, results: impl IntoIterator<Item = (&'a str, &'a Measured)>) -> Result<(), Problem> {
        let raw =
            |(key, result): (&str, &Measured)| Some((key.to_owned(), serde_json::value::to_raw_value(result).ok()?));
        let new: Vec<_> = results.into_iter().filter_map(raw).collect();
        if new.is_empty() {
            return Ok(());
        }
        let (_lock, path) = (files::lock(&self.folder)?, self.folder.join(RESULTS));
        let mut all = Self::in_folder(self.folder.clone());
        all.results.extend(new);
        all.forget_the_old();
        files::overwrite(&path, &serde_json::to_string(&all.results).map_err(|error| Problem::new(&path, error))?)
    }

    /// A failure is kept for longest, since it is what keeps a server from being adopted.
    fn forget_the_old(&mut self) {
        if self.results.len() > MOST_RESULTS {
            let mut keys: Vec<_> = self.results.keys().cloned().collect();
            keys.sort_by_cached_key(|key| self.result(key).map(|result| (result.has_failed(), result.at)));
            for key in &keys[..keys.len() - MOST_RESULTS * 4 / 5] {
                self.results.remove(key);
            }
        }
        for path in
            files::children(&self.folder).iter().filter(|path| path.extension().is_some() && !path.ends_with(RESULTS))
        {
            if path
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR))
            {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn keep(&self, name: &str, text: &str) {
        let _ = fs::create_dir_all(&self.folder).and_then(|()| fs::write(self.folder.join(name), text));
    }
}

fn name_of(items: &Hashes) -> String {
    format!("{}.json", sha256_hex(json!(items).to_string()))
}
