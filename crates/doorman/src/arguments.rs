use std::path::PathBuf;

use clap::{Args, Parser};
use doorman_audit::{handshake::DEFAULT_TIMEOUT, service::DEFAULT_API};
use doorman_grade::Score;
use doorman_mcp::network::parse_http_url;
use doorman_model::ModelOptions;
use url::Url;

use crate::commands::{
    allow, approve, audit, discover, doctor, eval, guard, install, lists, needs, notify, sync, vet, watch,
};

const EXIT_CODES: &str = "Exit codes: 0 fine, 1 our own failure, 2 usage, 3 could not measure, 4 the answer is no.";
const REPORT_EXAMPLES: &str = "Examples:
  doorman report https://mcp.example.com/mcp
  doorman report --env GITHUB_TOKEN -- npx -y some-mcp-server
  doorman report tools.json SKILL.md --json

Exit codes: 0 fine, 1 our own failure, 2 usage, 3 could not measure, 4 an F or a score below --fail-under.";

/// Should this MCP server be let in? Grades servers, and verifies the evidence.
#[derive(Parser)]
#[command(name = "doorman", version, after_help = EXIT_CODES)]
pub enum Command {
    /// Audit MCP servers, saved catalogs, or skill and agent files. Without --model, no tool is called
    #[command(after_help = REPORT_EXAMPLES)]
    Report(Box<Report>),
    /// Derive a grade again from its tape, and check every figure
    #[command(after_help = EXIT_CODES)]
    Verify(Verify),
    /// Show what changed between two catalogs. Exits 4 if anything did
    Diff(Diff),
    /// Show the harnesses and servers here, what the gate would decide, and whether it works
    Doctor(doctor::Arguments),
    /// Wire the gate into a harness's hooks
    Install(install::Install),
    /// Undo `install`. The trust lists stay
    Uninstall(install::Place),
    /// The hook: reads a tool call on stdin, and exits 0 to let it through or 2 to block it
    Gate,
    /// Stand between a harness and a server, and withhold hostile or changed text
    Guard(guard::Arguments),
    /// Trust a server, as it is configured now
    Allow(allow::Arguments),
    /// Block a server, whatever else allows it
    Deny(lists::Deny),
    /// Remove a server from the allowlist and the denylist
    Revoke(lists::Revoke),
    /// List what is allowed and denied
    List(lists::List),
    /// Review what the guard withholds of a server, or without a name, this repository's allowlist
    Approve(approve::Arguments),
    /// Show what the service's grades would change in your lists
    Sync(sync::Arguments),
    /// Find what this project's prompts keep asking for, and which graded servers offer it
    Needs(needs::Arguments),
    /// Show new grades, and raise the alarm on an installed server that got worse or changed
    Watch(watch::Arguments),
    /// The digest of `watch` for the plugin's start-up hook
    #[command(subcommand)]
    Notify(notify::Command),
    /// doctor, needs and watch on one page
    #[command(aliases = ["scan", "recommend"])]
    Audit(audit::Arguments),
    /// Sweep the public directories for servers. It queues nothing and spends nothing
    Discover(discover::Arguments),
    /// Take a server, a skill or a repository through fit, grade, price and payment
    Vet(Box<vet::Arguments>),
    /// Run your agent on your task with a server and without it, and say whether it helps
    Eval(Box<eval::Arguments>),
    /// The end of `eval` that runs inside an agent's sandbox
    #[cfg(unix)]
    #[command(hide = true)]
    Link { command: Vec<String> },
    /// Explain a rule, or list them all
    Explain { rule: Option<String> },
    /// Print the JSON Schema of one line of `report --json`
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Report {
    /// A URL, a saved catalog, a Markdown file, a configured server's name, or - for stdin
    #[arg(value_name = "TARGET", required_unless_present = "command")]
    pub targets: Vec<String>,
    /// A stdio server's command and arguments
    #[arg(last = true, value_name = "COMMAND")]
    pub command: Vec<String>,

    /// Exit 4 if a score is below this
    #[arg(long, value_name = "SCORE", value_parser = parse_score)]
    pub fail_under: Option<Score>,
    /// Read waivers from this file [default: doorman.toml, if it exists]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Print one line of JSON for each target
    #[arg(long, group = "format", help_heading = "Output")]
    pub json: bool,
    /// Print SARIF 2.1.0
    #[arg(long, group = "format", help_heading = "Output")]
    pub sarif: bool,
    /// Print Markdown
    #[arg(long, group = "format", help_heading = "Output")]
    pub markdown: bool,
    /// Show every finding, and each tool's context cost
    #[arg(short, long, group = "format", help_heading = "Output")]
    pub verbose: bool,
    /// Also write grade.json, report.md, recipe.md, transcripts.jsonl and catalog.json here
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub out: Option<PathBuf>,

    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub probes: ModelOptions,
    /// What you want the server for, which shapes the model's tasks
    #[arg(long, value_name = "TEXT", requires = "model", help_heading = "Model and budget")]
    pub needed_for: Option<String>,
    /// Let the probes really call this tool, though it is not plainly read-only. May be repeated
    #[arg(long = "allow-tool", value_name = "NAME", requires = "model", help_heading = "Model and budget")]
    pub allowed_tools: Vec<String>,
    /// Print the most that the model probes could cost, and spend nothing
    #[arg(long, requires = "model", conflicts_with_all = ["sarif", "markdown", "out"], help_heading = "Model and budget")]
    pub estimate: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Reaching a server")]
pub struct Connection {
    /// Send an HTTP header. May be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// Send the value of this environment variable as a bearer token
    #[arg(long, value_name = "VARIABLE")]
    pub bearer_env: Option<String>,
    /// If the server asks for a login, do it with OAuth in the browser
    #[arg(long, conflicts_with = "bearer_env")]
    pub login: bool,
    /// Log in as this registered client, or with the metadata document at this HTTPS URL.
    /// A client's secret is read from DOORMAN_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "login")]
    pub client_id: Option<String>,
    /// The loopback port of the login's redirect URI, http://127.0.0.1:PORT/callback [default: any free one]
    #[arg(long, value_name = "PORT", requires = "login")]
    pub callback_port: Option<u16>,
    /// Pass a variable to a stdio server, which otherwise gets only the likes of PATH and HOME. May be repeated
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// How long one request may take. Reading the whole catalog may take three times that
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT.as_secs(), value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub timeout: u64,
}

#[derive(Args)]
pub struct Verify {
    /// A folder written by `report --out`, or an audit's id or URL
    #[arg(value_name = "DIR|AUDIT")]
    pub subject: String,
    #[command(flatten)]
    pub api: Api,
}

#[derive(Args)]
pub struct Api {
    /// The scorecard service
    #[arg(long = "api", id = "api", value_name = "URL", env = "SCORECARD_API", default_value = DEFAULT_API, value_parser = parse_http_url)]
    pub url: Url,
}

#[derive(Args)]
pub struct Diff {
    /// A URL, a saved catalog, a folder written by `report --out`, or - for stdin
    pub before: String,
    /// The same
    pub after: String,
    /// Print the changes as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub connection: Connection,
}

fn parse_score(text: &str) -> Result<Score, &'static str> {
    text.parse().ok().and_then(Score::from_f64).ok_or("a score is a number from 0 to 100")
}
