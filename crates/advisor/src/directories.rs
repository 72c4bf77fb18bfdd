//! The public directories of servers, a page at a time.

use std::time::Duration;

use anyhow::{Context, bail};
use backon::Retryable;
use doorman_api::Level;
use doorman_harness::document::elements;
use doorman_mcp::{Fault, network, network::read_limited};
use doorman_rules::judge;
use doorman_safety::{ServerUrl, text::shorten};
use doorman_tape::{MAX_MESSAGE_BYTES, Tape};
use futures_util::{StreamExt, stream};
use reqwest::{Client, header::RETRY_AFTER};
use serde_json::{Value, json};
use url::Url;

pub const CANDIDATES_FILE: &str = "candidates/smithery.json";
const TRIES: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const DETAILS_AT_ONCE: usize = 4;
const PAGE: &str = "100";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Kind {
    Registry,
    Smithery,
}

pub struct Directory {
    pub kind: Kind,
    base: Url,
    key: Option<String>,
    client: Client,
}

enum Miss {
    Unreached(Fault),
    Status { code: u16, retry_after: Option<Duration> },
}

impl Miss {
    /// `None` if it is not worth another try.
    fn wait(&self, usual: Option<Duration>) -> Option<Duration> {
        match self {
            Self::Unreached(_) => usual,
            Self::Status { code: 408 | 429 | 500.., retry_after } => {
                usual.map(|usual| retry_after.unwrap_or(usual).min(LONGEST_WAIT))
            }
            Self::Status { .. } => None,
        }
    }
}

pub struct Page {
    pub rows: Vec<Value>,
    /// The ids of servers that are deprecated or deleted, which is usually for spam or malware.
    pub gone: Vec<Value>,
    /// Null at the end.
    pub next: Value,
}

impl Directory {
    pub fn new(kind: Kind, base: Url, key: Option<String>) -> anyhow::Result<Self> {
        let client = network::client_for(&base).timeout(Duration::from_secs(30)).build()?;
        Ok(Self { kind, base, key, client })
    }

    pub fn name(&self) -> &'static str {
        if self.kind == Kind::Registry { "registry" } else { "smithery" }
    }

    /// Null is the first cursor.
    pub async fn page(&self, cursor: &Value) -> anyhow::Result<Page> {
        if self.kind == Kind::Registry {
            let query = [("limit", PAGE), ("version", "latest"), ("include_deleted", "true")]
                .into_iter()
                .chain(cursor.as_str().map(|cursor| ("cursor", cursor)));
            let page = self.listing(&["v0.1", "servers"], &query.collect::<Vec<_>>()).await?;
            let is_active = |row: &&Value| {
                row["_meta"]["io.modelcontextprotocol.registry/official"]["status"]
                    .as_str()
                    .is_none_or(|status| status == "active")
            };
            let (active, gone): (Vec<_>, Vec<_>) = elements(&page["servers"]).iter().partition(is_active);
            return Ok(Page {
                rows: active.into_iter().filter_map(|row| of_registry(&row["server"])).collect(),
                gone: gone.into_iter().map(|row| row["server"]["name"].clone()).collect(),
                next: json!(page["metadata"]["nextCursor"].as_str().filter(|next| !next.is_empty())),
            });
        }
        let number = cursor.as_u64().unwrap_or(1);
        // Without a seed, deep pages are not stable.
        let page =
            self.listing(&["servers"], &[("pageSize", PAGE), ("page", &number.to_string()), ("seed", "1")]).await?;
        let with_detail = async |row: &Value| {
            let detail = self.get(&["servers", row["qualifiedName"].as_str()?], &[]).await;
            Some(of_smithery(row, detail.ok().as_ref()))
        };
        let rows: Vec<_> =
            stream::iter(elements(&page["servers"])).map(with_detail).buffered(DETAILS_AT_ONCE).collect().await;
        let has_more = !rows.is_empty() && page["pagination"]["totalPages"].as_u64() > Some(number);
        Ok(Page {
            rows: rows.into_iter().flatten().collect(),
            gone: Vec::new(),
            next: json!(has_more.then_some(number + 1)),
        })
    }

    async fn listing(&self, path: &[&str], query: &[(&str, &str)]) -> anyhow::Result<Value> {
        Some(self.get(path, query).await?)
            .filter(|page| page["servers"].is_array())
            .context("its reply lists no `servers`")
    }

    async fn get(&self, path: &[&str], query: &[(&str, &str)]) -> anyhow::Result<Value> {
        let send = || async {
            let request = self.client.get(network::below(&self.base, path)).query(query);
            let request = if let Some(key) = &self.key { request.bearer_auth(key) } else { request };
            let response = request.send().await.map_err(|error| Miss::Unreached(error.into()))?;
            if response.status().is_success() {
                return Ok(response);
            }
            let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            Err(Miss::Status { code: response.status().as_u16(), retry_after: asked.map(Duration::from_secs) })
        };
        match send.retry(network::backoff(TRIES)).adjust(Miss::wait).await {
            Ok(response) => serde_json::from_slice(&read_limited(response, MAX_MESSAGE_BYTES).await?)
                .context("its reply is not JSON"),
            Err(Miss::Status { code: 401, .. }) if self.kind == Kind::Smithery => {
                bail!("it wants a key in SMITHERY_API_KEY")
            }
            Err(Miss::Status { code, .. }) => bail!("it answered HTTP {code}"),
            Err(Miss::Unreached(fault)) => Err(fault.into()),
        }
    }
}

/// The registry has no tool list, so only the description is scanned.
fn of_registry(server: &Value) -> Option<Value> {
    let needs_no_header =
        |remote: &&Value| elements(&remote["headers"]).iter().all(|header| header["isRequired"] != true);
    let urls =
        || elements(&server["remotes"]).iter().filter(needs_no_header).filter_map(|remote| remote["url"].as_str());
    let mut row = candidate(
        "registry",
        server["name"].as_str()?,
        &server["title"],
        &server["description"],
        &Value::Null,
        urls().find(|url| gradeable(url).is_some()),
    );
    row["registry_endpoint"] = server["remotes"][0]["url"].clone();
    row["homepage"] = server.get("websiteUrl").unwrap_or(&server["repository"]["url"]).clone();
    Some(row)
}

fn of_smithery(listed: &Value, detail: Option<&Value>) -> Value {
    let (id, full) = (listed["qualifiedName"].as_str().unwrap_or_default(), detail.unwrap_or(listed));
    let endpoint = full["deploymentUrl"].as_str().or(full["connections"][0]["deploymentUrl"].as_str());
    // A grade of Smithery's proxy would say nothing of the server behind it.
    let host = endpoint.and_then(|url| Url::parse(url).ok()?.host_str().map(|host| format!(".{host}")));
    let is_proxy = host.is_some_and(|host| host.ends_with(".run.tools") || host.ends_with(".smithery.ai"));
    let description = Some(&full["description"]).filter(|text| text.is_string()).unwrap_or(&listed["description"]);
    let mut row =
        candidate("smithery", id, &listed["displayName"], description, &full["tools"], endpoint.filter(|_| !is_proxy));
    (row["registry_url"], row["registry_endpoint"], row["endpoint_is_proxy"]) =
        (json!(format!("https://smithery.ai/server/{id}")), json!(endpoint), json!(is_proxy));
    for (ours, theirs) in [
        ("homepage", &listed["homepage"]),
        ("verified", &listed["verified"]),
        ("use_count", &listed["useCount"]),
        ("registry_security", &full["security"]),
    ] {
        row[ours] = theirs.clone();
    }
    row
}

/// Names and descriptions come from the scan's summary, which leaves out flagged text.
fn candidate(
    source: &str,
    id: &str,
    title: &Value,
    description: &Value,
    tools: &Value,
    endpoint: Option<&str>,
) -> Value {
    let catalog = json!({"initialize": {"serverInfo": {"name": title.as_str().unwrap_or(id)}, "instructions": description}, "tools": elements(tools)}).to_string();
    let report = Tape::of_saved(id.into(), &catalog).ok().and_then(|tape| judge(&tape).report.ok());
    let scan = report.as_ref().map(|report| {
        let count = |level| report.findings.iter().filter(|finding| finding.level == level).count();
        let mut modes: Vec<_> = report.findings.iter().filter(|finding| finding.level <= Level::Suspect).map(|finding| &finding.rule).collect();
        modes.dedup();
        json!({"scanned_chars": catalog.len(), "tools_scanned": tools.is_array(), "hard": count(Level::Hostile), "suspect": count(Level::Suspect), "steering": count(Level::Steering), "failure_modes": modes})
    });
    let summary = report.map(|report| report.summary);
    json!({
        "source": source,
        "id": shorten(id, 200),
        "name": summary.as_ref().and_then(|summary| summary.server_name.as_ref()),
        "description": summary.as_ref().and_then(|summary| summary.description.as_ref()),
        "tool_names": summary.as_ref().map(|summary| &summary.tool_names),
        "tools": tools.as_array().map(Vec::len),
        "registry_url": null, "registry_endpoint": null, "endpoint_is_proxy": false,
        "gradeable_endpoint": endpoint.and_then(gradeable),
        "homepage": null, "verified": null, "use_count": null, "registry_security": null,
        "already_graded": null, "graded": false, "grade": null, "behavioral": null,
        "scan": scan,
    })
}

/// A URL with a `{placeholder}` is not an address yet.
fn gradeable(url: &str) -> Option<String> {
    let public = ServerUrl::parse(url).and_then(|url| url.require_public(false)).ok()?;
    Some(public.to_string()).filter(|normal| normal.starts_with("https://") && !url.contains('{'))
}
