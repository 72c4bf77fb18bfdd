//! The file of candidates that `discover` gathers, which a later run goes on with.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    time::{Duration, Instant},
};

use doorman_audit::service::ServiceError;
use doorman_files as files;
use doorman_harness::document;
use doorman_safety::text::plural;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Observer,
    directories::{Directory, Page},
    feed,
};

/// Writing the whole file after every page would take quadratic time.
const SAVE_EVERY: Duration = Duration::from_secs(5);

/// What the candidates file holds.
pub struct Sweep {
    pub path: PathBuf,
    rows: BTreeMap<String, Value>,
    /// The cursor of each directory whose sweep is unfinished.
    resume: Value,
    saved_at: Instant,
}

impl Sweep {
    pub fn open(path: PathBuf) -> anyhow::Result<Self> {
        let mut stored = document::read(&path)?;
        if !(stored.is_null() || stored["candidates"].is_array()) {
            return Err(files::Problem::new(&path, "it is not a candidates file, so it is not replaced").into());
        }
        let rows = document::elements(&stored["candidates"])
            .iter()
            .filter(|row| row.is_object())
            .cloned()
            .map(keyed)
            .collect();
        let resume = Some(stored["resume"].take()).filter(Value::is_object).unwrap_or(json!({}));
        Ok(Self { path, rows, resume, saved_at: Instant::now() })
    }

    /// Returns why the directory could not be read, if it could not.
    pub async fn read(
        &mut self,
        directory: &Directory,
        pages: u32,
        observer: &impl Observer,
    ) -> anyhow::Result<Option<anyhow::Error>> {
        let (name, mut visited) = (directory.name(), HashSet::new());
        for number in 1..=pages {
            let message = format!("Reading {name}, page {number}; {} so far", plural(self.rows.len(), "candidate"));
            let Page { rows, gone, next } = match observer.during(&message, directory.page(&self.resume[name])).await {
                Ok(page) => page,
                Err(error) => return Ok(Some(error)),
            };
            self.rows.extend(rows.into_iter().map(keyed));
            for id in gone {
                self.rows.remove(&key(&json!(name), &id));
            }
            let is_repeat = !visited.insert(next.to_string());
            self.resume[name] = if is_repeat { Value::Null } else { next };
            if self.resume[name].is_null() {
                return Ok(is_repeat.then(|| anyhow::anyhow!("it repeats a cursor")));
            }
            if self.saved_at.elapsed() > SAVE_EVERY {
                self.save()?;
                observer.say(&message);
            }
        }
        Ok(None)
    }

    pub async fn mark_graded(&mut self, api: &Url) -> Result<(), ServiceError> {
        let mut graded = HashSet::new();
        feed::read(api, None, feed::LARGEST_PAGE, |row| graded.extend(row.grade.map(|_| row.server_url))).await?;
        for row in self.rows.values_mut() {
            row["already_graded"] = json!(row["gradeable_endpoint"].as_str().is_some_and(|url| graded.contains(url)));
        }
        Ok(())
    }

    pub fn summary(&self) -> String {
        let is_unfinished = document::members(&self.resume).any(|(_, cursor)| !cursor.is_null());
        let (count, file, totals) = (plural(self.rows.len(), "candidate"), self.path.display(), self.totals());
        let next = if is_unfinished { " The next run goes on from here." } else { "" };
        format!(
            "{count} in {file}: {} can be graded, and {} hold a hostile order.{next}",
            totals["gradeable"], totals["hostile"]
        )
    }

    pub fn totals(&self) -> Value {
        let count = |counts: fn(&Value) -> bool| self.rows.values().filter(|row| counts(row)).count();
        json!({
            "generated_at": jiff::Timestamp::now(),
            "total": self.rows.len(),
            "gradeable": count(|row| row["gradeable_endpoint"].is_string()),
            "hostile": count(|row| row["scan"]["hard"].as_u64() > Some(0)),
            "resume": self.resume,
        })
    }

    pub fn save(&mut self) -> anyhow::Result<()> {
        let mut file = self.totals();
        file["candidates"] = self.rows.values().cloned().collect();
        self.saved_at = Instant::now();
        Ok(files::replace(&self.path, &format!("{file:#}\n"))?)
    }
}

fn keyed(row: Value) -> (String, Value) {
    (key(&row["source"], &row["id"]), row)
}

fn key(source: &Value, id: &Value) -> String {
    format!("{source} {id}")
}
