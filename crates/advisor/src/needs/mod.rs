//! What a build needs, what covers it, and what might.

mod build;
mod demand;
pub mod index;

use std::path::{Path, PathBuf};

use doorman_api::lenient::Row;
use doorman_harness::{Identity, Inventory, Machine, document, history::History};
use doorman_safety::text::{plural, shorten};
use serde::Serialize;
use serde_json::Value;

pub use self::build::{Holding, holdings, installed_urls};
use crate::{
    categories::{CATEGORIES, Service, served_by, share_a_product},
    installed::{answers, is_of_a_version},
};

const LISTED_CANDIDATES: usize = 5;

#[derive(Serialize)]
pub struct Needs {
    pub generated_at: jiff::Timestamp,
    pub prompts_read: usize,
    /// Those that any prompt asked for, the most asked for first.
    pub needs: Vec<Need>,
    /// Gaps included.
    pub unmet: usize,
    pub gaps: usize,
    pub api: String,
    pub history_dir: Option<PathBuf>,
    pub history_note: Option<String>,
    pub feed_note: Option<String>,
    pub feed_rows: usize,
    /// The day of the audits in the built-in index, if that was used.
    pub index_date: Option<String>,
    pub local_candidates: usize,
    pub taxonomy: [&'static str; 12],
    pub inventory: Vec<Holding>,
    #[serde(skip)]
    installed: Vec<String>,
}

#[derive(Serialize)]
pub struct Need {
    pub id: &'static str,
    pub subject: &'static str,
    pub hits: usize,
    /// COVERED, UNMET or GAP. UNKNOWN where the feed could not be read.
    pub status: &'static str,
    pub covered_by: Vec<String>,
    pub examples: Vec<String>,
    pub candidates: Vec<Candidate>,
    #[serde(skip)]
    category: usize,
}

#[derive(Clone, Serialize)]
pub struct Candidate {
    pub verdict: Prospect,
    /// The tools that show that it serves the need.
    pub tools: Vec<String>,
    /// It is for a product that the prompts name.
    pub is_named: bool,
    #[serde(flatten)]
    pub row: Row,
}

/// In the order in which they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prospect {
    WorthMeasuring,
    Ungraded,
    /// A C, or a server with suspect text.
    Doubtful,
    Blocked,
    AlreadyInstalled,
}

impl Needs {
    /// Reads the history. Candidates are then added from the feed and from a file.
    pub fn of(machine: &Machine, inventory: &Inventory, folder: Option<&Path>, api: &url::Url) -> anyhow::Result<Self> {
        let history = folder.map_or_else(|| Ok(History::of_project(machine)), History::in_folder)?;
        let (demand, holdings) = (demand::read(&history), holdings(machine, inventory));
        let need = |(category, asked): (usize, demand::Asked)| Need {
            id: CATEGORIES[category].id,
            subject: CATEGORIES[category].subject,
            hits: asked.hits,
            status: "",
            covered_by: holdings
                .iter()
                .filter(|holding| holding.offers[category])
                .map(|holding| format!("{} {}", holding.kind, holding.name))
                .collect(),
            examples: asked.latest.into_iter().map(|(_, excerpt)| excerpt).collect(),
            candidates: Vec::new(),
            category,
        };
        let mut needs: Vec<_> =
            demand.asked.into_iter().enumerate().filter(|(_, asked)| asked.hits > 0).map(need).collect();
        needs.sort_by_key(|need| std::cmp::Reverse(need.hits));
        let counts =
            [(demand.skipped.long_lines, "line", "over 4 MiB"), (demand.skipped.damaged_lines, "line", "damaged")];
        let counts = counts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, noun, why)| format!("skipped {} ({why})", plural(count, noun)));
        let mut notes: Vec<_> =
            counts.chain(demand.skipped.files.iter().map(|problem| format!("skipped {problem}"))).collect();
        if history.folders.is_empty() {
            notes.push("no history of this project was found; --history names a folder".into());
        }
        Ok(Self {
            generated_at: jiff::Timestamp::now(),
            prompts_read: demand.prompts,
            needs,
            unmet: 0,
            gaps: 0,
            api: doorman_safety::secrets::mask_url(api),
            history_dir: history.folders.first().cloned(),
            history_note: (!notes.is_empty()).then(|| notes.join("; ")),
            feed_note: None,
            feed_rows: 0,
            index_date: None,
            local_candidates: 0,
            taxonomy: CATEGORIES.map(|category| category.id),
            inventory: holdings,
            installed: installed_urls(inventory).into_keys().collect(),
        })
    }

    /// What `discover` found. The feed comes after, so that a grade replaces a directory's word.
    pub fn add_file(&mut self, path: &Path) -> anyhow::Result<()> {
        let file = document::read(path)?;
        for listed in document::elements(file.get("candidates").unwrap_or(&file)) {
            let text = |keys: &[&str]| keys.iter().find_map(|key| listed[key].as_str()).map(str::to_owned);
            let names = document::elements(&listed["tool_names"]).iter().filter_map(Value::as_str).map(Into::into);
            let is_hostile = listed["scan"]["hard"].as_u64() > Some(0) || listed["scan"]["hard"] == true;
            self.local_candidates += 1;
            let row = Row {
                server_url: Identity::normal_url(
                    &text(&["gradeable_endpoint", "server_url", "registry_url", "id"]).unwrap_or_default(),
                ),
                server_name: text(&["name", "id"]),
                description: text(&["description"]),
                tool_names: Some(names.collect::<Vec<_>>()).filter(|names| !names.is_empty()),
                hard_fail: is_hostile.then(|| "its listing holds a hostile order".into()),
                ..Row::default()
            };
            self.consider(&row, &served_by_row(&row));
        }
        Ok(())
    }

    /// The feed comes after, so that a newer grade replaces the index's.
    pub fn add_index(&mut self) -> anyhow::Result<()> {
        let (heading, entries) = index::read()?;
        self.index_date = Some(heading.audited_on);
        for (row, served) in entries.into_iter().filter_map(index::Entry::into_row) {
            self.consider(&row, &served);
        }
        Ok(())
    }

    pub fn add_row(&mut self, row: &Row) {
        let served = served_by_row(row);
        if !is_of_a_version(row) {
            self.feed_rows += 1;
            self.consider(row, &served);
        }
        // An installed server's grade knows its tools, which its entry does not.
        for holding in
            self.inventory.iter().filter(|holding| holding.url.as_ref().is_some_and(|key| answers(key, row, None)))
        {
            let label = format!("server {}", holding.name);
            for need in self
                .needs
                .iter_mut()
                .filter(|need| served[need.category].is_some() && !need.covered_by.contains(&label))
            {
                need.covered_by.push(label.clone());
            }
        }
    }

    /// `failure` is why the feed could not be read to its end.
    pub fn conclude(&mut self, failure: Option<String>) {
        for need in &mut self.needs {
            need.status = match (need.covered_by.is_empty(), need.candidates.is_empty()) {
                (false, _) => "COVERED",
                (_, false) => "UNMET",
                _ if failure.is_some() => "UNKNOWN",
                _ => "GAP",
            };
        }
        self.unmet = self.needs.iter().filter(|need| need.status != "COVERED").count();
        self.gaps = self.needs.iter().filter(|need| need.status == "GAP").count();
        self.feed_note = failure.map(|reason| format!("candidates could not be read: {reason}"));
    }

    fn consider(&mut self, row: &Row, served: &[Option<Service>; 12]) {
        for need in &mut self.needs {
            need.candidates.retain(|known| known.row.server_url != row.server_url);
        }
        let is_installed = |key: &String| key.split('@').next() == Some(&row.server_url) || *key == row.server_url;
        let verdict = match row.grade {
            _ if row.is_the_operators() || row.withdrawn => return,
            _ if row.is_blocked() => Prospect::Blocked,
            _ if self.installed.iter().any(is_installed) => Prospect::AlreadyInstalled,
            None => Prospect::Ungraded,
            Some(_) if row.is_sound() => Prospect::WorthMeasuring,
            Some(_) => Prospect::Doubtful,
        };
        for need in &mut self.needs {
            let Some(Service { tools }) = served[need.category].clone() else { continue };
            let is_named = share_a_product(
                need.category,
                &need.examples.join("\n"),
                &format!("{} {}", name_of(row), tools.join(" ")),
            );
            let server_name = row.server_name.as_deref().map(|name| shorten(name, 80).into());
            need.candidates.push(Candidate { verdict, tools, is_named, row: Row { server_name, ..row.clone() } });
            need.candidates.sort_by(|one, other| {
                one.verdict
                    .cmp(&other.verdict)
                    .then(other.is_named.cmp(&one.is_named))
                    .then(other.row.score.unwrap_or(0.0).total_cmp(&one.row.score.unwrap_or(0.0)))
            });
            // A few of each verdict are kept, so memory does not grow with the feed, and a hard fail is still seen.
            let mut count = 0;
            need.candidates.retain(|known| {
                count += usize::from(known.verdict == verdict);
                known.verdict != verdict || count <= LISTED_CANDIDATES
            });
        }
    }
}

pub fn served_by_row(row: &Row) -> [Option<Service>; 12] {
    served_by(&name_of(row), row.description.as_deref().unwrap_or_default(), row.tool_names.as_deref())
}

fn name_of(row: &Row) -> String {
    let address = row.server_url.replace("%40", "");
    build::own_name(&format!("{} {address}", row.server_name.as_deref().unwrap_or_default()))
}
