use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    time::{Duration, Instant},
};

use clap::Args;
use doorman_files as files;
use doorman_harness::document;
use doorman_mcp::network::parse_http_url;
use doorman_process::Exit;
use doorman_safety::text::{plural, printable};
use serde_json::{Value, json};
use url::Url;

use crate::{
    arguments::Api,
    directories::{CANDIDATES_FILE, Directory, Kind},
    feed, print_json, print_plain, progress, warn,
};

/// Writing the whole file after every page would take quadratic time.
const SAVE_EVERY: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Arguments {
    /// Only this directory [default: both]
    #[arg(long)]
    source: Option<Kind>,
    /// Stop after this many pages of each. The next run goes on from there
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    pages: u32,
    /// The candidates file, which `needs` reads [default: candidates/smithery.json in the project]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Do not ask the service which candidates it has graded
    #[arg(long)]
    no_feed: bool,
    /// The official registry, or another with its API
    #[arg(long, value_name = "URL", default_value = "https://registry.modelcontextprotocol.io", value_parser = parse_http_url)]
    registry_url: Url,
    /// Smithery's API. Its key is read from SMITHERY_API_KEY, and is not sent over plain HTTP
    #[arg(long, value_name = "URL", default_value = "https://api.smithery.ai", value_parser = parse_http_url)]
    smithery_url: Url,
    /// Print the totals as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    api: Api,
}

/// What the candidates file holds.
struct Sweep {
    path: PathBuf,
    rows: BTreeMap<String, Value>,
    /// The cursor of each directory whose sweep is unfinished.
    resume: Value,
    saved_at: Instant,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let path = arguments
        .out
        .map_or_else(|| crate::project_at(".".as_ref()).map(|machine| machine.root.join(CANDIDATES_FILE)), Ok)?;
    let (mut sweep, mut exit) = (Sweep::open(path)?, Exit::Fine);
    let key = std::env::var("SMITHERY_API_KEY")
        .ok()
        .filter(|key| !key.is_empty() && doorman_safety::address::is_secure(&arguments.smithery_url));
    let directories = [
        Directory::new(Kind::Registry, arguments.registry_url, None)?,
        Directory::new(Kind::Smithery, arguments.smithery_url, key)?,
    ];
    for directory in directories.iter().filter(|directory| arguments.source.is_none_or(|kind| kind == directory.kind)) {
        if let Some(error) = sweep.read(directory, arguments.pages).await? {
            warn(format_args!("the {} directory could not be read to its end: {error:#}", directory.name()));
            exit = Exit::NotMeasured;
        }
    }
    if !arguments.no_feed {
        let mut graded = HashSet::new();
        match feed::read(&arguments.api.url, None, feed::LARGEST_PAGE, |row| {
            graded.extend(row.grade.map(|_| row.server_url))
        })
        .await
        {
            Ok(_) => sweep.rows.values_mut().for_each(|row| {
                row["already_graded"] =
                    json!(row["gradeable_endpoint"].as_str().is_some_and(|url| graded.contains(url)))
            }),
            Err(error) => warn(format_args!("it is not known which are graded already: {error}")),
        }
    }
    sweep.save()?;
    let totals = sweep.totals();
    let unfinished = if document::members(&sweep.resume).any(|(_, cursor)| !cursor.is_null()) {
        " The next run goes on from here."
    } else {
        ""
    };
    let (count, file) = (plural(sweep.rows.len(), "candidate"), sweep.path.display());
    let text = format!(
        "{count} in {file}: {} can be graded, and {} hold a hostile order.{unfinished}",
        totals["gradeable"], totals["hostile"]
    );
    if arguments.json { print_json(&totals) } else { print_plain(&format!("{}\n", printable(&text))) }.map(|()| exit)
}

impl Sweep {
    fn open(path: PathBuf) -> anyhow::Result<Self> {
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
    async fn read(&mut self, directory: &Directory, pages: u32) -> anyhow::Result<Option<anyhow::Error>> {
        let (name, mut visited) = (directory.name(), HashSet::new());
        for number in 1..=pages {
            let message = format!("Reading {name}, page {number}; {} so far", plural(self.rows.len(), "candidate"));
            let (rows, next) = match progress::show(&message, directory.page(&self.resume[name])).await {
                Ok(page) => page,
                Err(error) => return Ok(Some(error)),
            };
            self.rows.extend(rows.into_iter().map(keyed));
            let is_repeat = !visited.insert(next.to_string());
            self.resume[name] = if is_repeat { Value::Null } else { next };
            if self.resume[name].is_null() {
                return Ok(is_repeat.then(|| anyhow::anyhow!("it repeats a cursor")));
            }
            if self.saved_at.elapsed() > SAVE_EVERY {
                self.save()?;
                eprintln!("{message}");
            }
        }
        Ok(None)
    }

    fn totals(&self) -> Value {
        let count = |counts: fn(&Value) -> bool| self.rows.values().filter(|row| counts(row)).count();
        json!({
            "generated_at": jiff::Timestamp::now(),
            "total": self.rows.len(),
            "gradeable": count(|row| row["gradeable_endpoint"].is_string()),
            "hostile": count(|row| row["scan"]["hard"].as_u64() > Some(0)),
            "resume": self.resume,
        })
    }

    fn save(&mut self) -> anyhow::Result<()> {
        let mut file = self.totals();
        file["candidates"] = self.rows.values().cloned().collect();
        self.saved_at = Instant::now();
        Ok(files::replace(&self.path, &format!("{file:#}\n"))?)
    }
}

fn keyed(row: Value) -> (String, Value) {
    (format!("{} {}", row["source"], row["id"]), row)
}
