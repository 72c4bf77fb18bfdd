//! Sorts the feed's rows against what is installed, and remembers how far each reader has got.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use doorman_api::lenient::Row;
use doorman_audit::service::ServiceError;
use doorman_files as files;
use doorman_gate::{Subject, Trust};
use doorman_harness::{Inventory, Machine, document};
use doorman_tape::sha256_hex;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    feed,
    installed::{answers, is_of_a_version},
    needs::installed_urls,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    #[serde(deserialize_with = "text_or_nothing")]
    pub since: Option<String>,
    seen: u64,
    pub updated: Option<jiff::Timestamp>,
    /// The last row of each installed server. Null means that the feed had none.
    installed: BTreeMap<String, Option<Row>>,
}

pub struct Watch {
    pub state: State,
    pub rows: Vec<Sorted>,
    /// Each installed server's name, and the grade that it was allowed on.
    installed: BTreeMap<String, (String, Option<Row>)>,
}

#[derive(Serialize)]
pub struct Sorted {
    /// One of [`Self::VERDICTS`].
    pub verdict: &'static str,
    pub installed_as: Option<String>,
    /// What has got worse or changed about an installed server.
    pub alarm: Option<String>,
    #[serde(flatten)]
    pub row: Row,
}

impl Sorted {
    /// In the order in which they are shown.
    pub const VERDICTS: [&'static str; 4] = ["already-installed", "blocked", "unreviewed", "skipped"];
}

/// It is kept in the user's folder, where a repository cannot plant a cursor or a digest.
pub fn folder(machine: &Machine) -> PathBuf {
    machine.doorman_folder().join("projects").join(&sha256_hex(&*machine.root.to_string_lossy())[..16])
}

/// Each reader has a cursor of its own for each service.
pub fn state_file(machine: &Machine, reader: &str, api: &Url) -> PathBuf {
    folder(machine).join(format!("{reader}-{}.json", &sha256_hex(api.as_str())[..8]))
}

impl State {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let stored = Some(document::read(path)?).filter(|value| !value.is_null());
        Ok(stored
            .map(serde_json::from_value)
            .transpose()
            .map_err(|error| files::Problem::new(path, error))?
            .unwrap_or_default())
    }

    pub fn write(&mut self, path: &Path) -> anyhow::Result<()> {
        self.updated = Some(jiff::Timestamp::now());
        Ok(files::replace(path, &(serde_json::to_string_pretty(self)? + "\n"))?)
    }
}

impl Watch {
    pub fn new(trust: Option<&Trust>, inventory: &Inventory, state: State) -> Self {
        let allowed_on = |subject: Subject| {
            let grounds = &trust?.rule_on(&subject).entry()?.grounds;
            Row::deserialize(serde_json::to_value(&grounds.audit).ok()?).ok().filter(|_| grounds.is_graded)
        };
        let installed = installed_urls(inventory)
            .into_iter()
            .map(|(url, server)| (url, (server.name.clone(), allowed_on(server.into()))));
        Self { state, rows: Vec::new(), installed: installed.collect() }
    }

    pub fn installed_count(&self) -> usize {
        self.installed.len()
    }

    /// Reads on from the state's cursor. `also` sees every row.
    pub async fn read(&mut self, api: &Url, limit: u32, mut also: impl FnMut(&Row)) -> Result<(), ServiceError> {
        // A server that was installed since the last run may have its grade behind the cursor.
        let newly: BTreeSet<_> =
            self.installed.keys().filter(|url| !self.state.installed.contains_key(*url)).cloned().collect();
        let mut behind = BTreeMap::new();
        if self.state.since.is_some() && !newly.is_empty() {
            let keep = |row: Row| {
                if newly.iter().any(|key| answers(key, &row, None)) {
                    behind.insert(row.server_url.clone(), row);
                }
            };
            feed::read(api, None, feed::LARGEST_PAGE, keep).await?;
        }
        let since = self.state.since.clone();
        let take = |row: Row| {
            also(&row);
            behind.remove(&row.server_url);
            self.sort(row);
        };
        self.state.since = feed::read(api, since, limit, take).await?;
        for row in behind.into_values() {
            self.sort(row);
        }
        self.state.installed.retain(|url, _| self.installed.contains_key(url));
        for url in newly {
            self.state.installed.entry(url).or_default();
        }
        self.rows.sort_by_key(|sorted| sorted.alarm.is_none());
        Ok(())
    }

    pub fn alarms(&self) -> impl Iterator<Item = &Sorted> {
        self.rows.iter().filter(|sorted| sorted.alarm.is_some())
    }

    pub fn with_verdict(&self, verdict: &str) -> impl Iterator<Item = &Sorted> + Clone {
        self.rows.iter().filter(move |sorted| sorted.verdict == verdict)
    }

    /// Installed servers whose F is no longer news.
    pub fn still_failing(&self) -> impl Iterator<Item = &str> {
        let is_old_news =
            |row: &Row| row.is_blocked() && self.alarms().all(|sorted| sorted.row.server_url != row.server_url);
        let failing = self.state.installed.iter().filter(move |(_, row)| row.as_ref().is_some_and(is_old_news));
        failing.filter_map(|(key, _)| Some(self.installed.get(key)?.0.as_str()))
    }

    fn sort(&mut self, row: Row) {
        let known = |key: &str| self.state.installed.get(key).and_then(Option::as_ref);
        let matches: Vec<_> = self.installed.iter().filter(|(key, _)| answers(key, &row, known(key))).collect();
        let installed = matches.first().map(|(_, installed)| *installed);
        if installed.is_none() && is_of_a_version(&row) {
            return;
        }
        self.state.seen += 1;
        let alarms = matches.iter().filter_map(|(key, (_, allowed_on))| {
            let last_seen = self.state.installed.insert(key.to_string(), Some(row.clone())).flatten();
            alarm(last_seen.as_ref().or(allowed_on.as_ref()), &row)
        });
        let alarm = alarms.collect::<Vec<_>>().pop();
        let verdict = match installed {
            _ if row.is_the_operators() || (row.withdrawn && installed.is_none()) => "skipped",
            Some(_) => "already-installed",
            None if row.is_blocked() => "blocked",
            None => "unreviewed",
        };
        let row = Row { description: None, tool_names: None, ..row };
        self.rows.push(Sorted { verdict, installed_as: installed.map(|(name, _)| name.clone()), alarm, row });
    }
}

/// `known` is what the user last saw or relied on. Without it, the feed's own memory is used.
fn alarm(known: Option<&Row>, row: &Row) -> Option<String> {
    let before = known.or(row.previous.as_deref());
    let has_changed = match known.and_then(|known| known.fingerprint.as_ref()).zip(row.fingerprint.as_ref()) {
        Some((was, now)) => was != now,
        None => row.catalog_changed == Some(true) && known.is_none_or(|known| known.audit_id != row.audit_id),
    };
    let downgrade = before.filter(|before| row.grade.is_some() && row.grade < before.grade);
    let reasons = [
        row.withdrawn.then(|| "its grade was withdrawn".into()),
        downgrade.and_then(|before| Some(format!("it fell from {} to {}", before.grade?, row.grade?))),
        (row.is_blocked() && downgrade.is_none()).then(|| "it is graded F".into()),
        (row.suspect_findings > before.and_then(|before| before.suspect_findings).or(Some(0)))
            .then(|| "it has suspect text".into()),
        has_changed.then(|| "its catalog changed".into()),
    ];
    Some(reasons.into_iter().flatten().collect::<Vec<String>>().join(", and ")).filter(|text| !text.is_empty())
}

fn text_or_nothing<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    serde_json::Value::deserialize(value).map(|value| value.as_str().map(Into::into))
}
