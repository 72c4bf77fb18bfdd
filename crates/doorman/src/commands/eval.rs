use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use clap::Args;
use doorman_api::Money;
use doorman_eval::{
    Observer, Settings,
    agents::Agent,
    candidate::Candidate,
    plan::{OUTPUT_TOKENS, Plan},
    record::Record,
    report,
    task::{MOST_RUNS, Task},
    verdict::Verdict,
};
use doorman_files as files;
use doorman_mcp::{Target, network::parse_http_url};
use doorman_model::{Model, ModelId, Price, Provider, budget::Ledger};
use doorman_process::{
    Command, Exit, Refusal,
    sandbox::{Backend, Cell, DEFAULT_IMAGE, Sandbox},
};
use doorman_safety::text::{printable, printable_json};
use url::Url;

use crate::{
    connection,
    console::{print_json, print_plain, print_styled, warn},
    progress, render,
};

const DEFAULT_RUNS: u32 = 3;
const DEFAULT_FOLDER: &str = "evals";
const EXAMPLES: &str = "Examples:
  doorman eval npm:some-mcp-server --task task.yaml --estimate
  doorman eval https://mcp.example.com/mcp --task task.yaml --agent builtin --runs 8
  doorman eval --task task.yaml --mount . -- node server.js

Exit codes: 0 ADOPT, 1 our own failure, 2 usage, 3 INCONCLUSIVE or could not measure, 4 DECLINE.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// npm:NAME, pip:NAME, a git URL, a server's URL, or a command
    #[arg(required_unless_present = "rest")]
    candidate: Option<String>,
    /// The candidate's arguments, or its whole command
    #[arg(last = true, value_name = "ARGUMENT")]
    rest: Vec<String>,
    /// A YAML file with the prompt, and the checks that decide success
    #[arg(long, value_name = "FILE")]
    task: PathBuf,
    /// Runs in each arm [default: the task's, or 3]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_RUNS)))]
    runs: Option<u32>,
    /// Describe the run, and spend nothing
    #[arg(long)]
    estimate: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Where eval.json and eval.md go [default: evals/TIME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// [default: exec with --exec; claude-code if it is installed and the model is Anthropic's; else builtin]
    #[arg(long, help_heading = "Agent")]
    agent: Option<Agent>,
    /// An agent's command. It gets the prompt on stdin, and the candidate in DOORMAN_MCP_CONFIG
    #[arg(long, value_name = "COMMAND", required_if_eq("agent", "exec"), help_heading = "Agent")]
    exec: Option<String>,
    /// A bare name is Anthropic's
    #[arg(long, value_name = "PROVIDER:NAME", env = "DOORMAN_MODEL", default_value = "claude-sonnet-5", value_parser = ModelId::or_anthropic, help_heading = "Agent")]
    model: ModelId,
    /// Where the model is served, if not by the provider itself
    #[arg(long, value_name = "URL", value_parser = parse_http_url, help_heading = "Agent")]
    model_url: Option<Url>,
    /// Dollars for a million input and output tokens, for a model whose price is not known
    #[arg(long, value_name = "IN/OUT", help_heading = "Agent")]
    price: Option<Price>,
    /// The most that all runs together may cost, in dollars. The cap on turns follows from it
    #[arg(long, value_name = "USD", alias = "max-usd", default_value = "5", help_heading = "Agent")]
    max_cost: Money,
    /// The most that all of Doorman may cost in one UTC day, in dollars [default: 5, or --max-cost if that is more]
    #[arg(long, value_name = "USD", env = "DOORMAN_MAX_USDC_PER_DAY", help_heading = "Agent")]
    max_usd_day: Option<Money>,
    /// How long the agent has in each run
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = clap::value_parser!(u64).range(1..=86_400), help_heading = "Agent")]
    timeout: u64,

    /// [default: the first that works]
    #[arg(long, help_heading = "Sandbox")]
    sandbox: Option<Backend>,
    /// For Podman and Docker. It needs bash, and what the candidate and the task need
    #[arg(long, default_value = DEFAULT_IMAGE, help_heading = "Sandbox")]
    image: String,
    /// Give the agent and the candidate a network
    #[arg(long, help_heading = "Sandbox")]
    allow_network: bool,
    /// Show a file or a folder to every sandbox, read-only. May be repeated
    #[arg(long = "mount", value_name = "PATH", help_heading = "Sandbox")]
    mounts: Vec<PathBuf>,
    /// Pass a variable to the candidate. May be repeated
    #[arg(short, long, value_name = "NAME[=VALUE]", help_heading = "Sandbox")]
    env: Vec<String>,
    /// Pass a variable to the agent. May be repeated
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Sandbox")]
    agent_env: Vec<String>,
    /// Send an HTTP header to a candidate at a URL. May be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", help_heading = "Sandbox")]
    headers: Vec<String>,
}

/// Shows progress, and saves the record after every run, so that an interruption loses nothing that was paid for.
struct Saver<'a>(&'a Path);

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let mut settings = arguments.settings()?;
    if arguments.estimate {
        let estimate = serde_json::json!({"agent": settings.agent, "model": settings.model.id.to_string(), "plan": settings.plan, "worst_case_usd": settings.plan.worst_case().dollars()});
        if arguments.json { print_json(&estimate) } else { print_plain(&arguments.introduction(&settings)) }?;
        return Ok(Exit::Fine);
    }
    if settings.agent != Agent::Exec {
        settings.model.require_key().map_err(Refusal::not_measured)?;
    }
    if arguments.sandbox == Some(Backend::Landlock) {
        return Err(Refusal::usage(
            "an agent needs sockets and folders that Landlock cannot give; use another --sandbox",
        ));
    }
    let backends =
        arguments.sandbox.map_or(vec![Backend::Bubblewrap, Backend::Podman, Backend::Docker], |one| vec![one]);
    let sandbox = progress::show("trying the sandbox", Sandbox::open(&backends, &arguments.image)).await;
    let sandbox = sandbox.map_err(Refusal::not_measured)?;
    let now = jiff::Timestamp::now().strftime("%FT%H%M%S").to_string();
    let folder = arguments.out.clone().unwrap_or_else(|| Path::new(DEFAULT_FOLDER).join(now));
    let (saver, mut record) = (Saver(&folder), Record::new(arguments.label(), &settings, sandbox.backend));
    for name in ["eval.json", "eval.md"] {
        doorman_harness::require_no_link(&folder.join(name))?;
    }
    std::fs::create_dir_all(&folder).map_err(|error| Refusal::usage(format!("{}: {error}", folder.display())))?;
    settings.task.left_out.extend([&folder, Path::new(DEFAULT_FOLDER)].iter().flat_map(|path| path.canonicalize()));
    eprint!("{}", arguments.introduction(&settings));
    let outcome = doorman_eval::evaluate(&settings, &sandbox, &mut record, &saver).await;
    outcome.map_err(|error| Refusal::not_measured(format_args!("{error:#}")))?;
    if arguments.json { print_json(&record) } else { print_styled(&render::eval::verdict(&record, &folder)) }?;
    saver.save(&record)?;
    Ok(match record.judgement.verdict {
        Verdict::Adopt => Exit::Fine,
        Verdict::Decline => Exit::No,
        Verdict::Inconclusive => Exit::NotMeasured,
    })
}

impl Arguments {
    fn introduction(&self, Settings { task, agent, model, plan, .. }: &Settings) -> String {
        let sandbox = self.sandbox.as_ref().map_or("the first sandbox that works".into(), report::name_of);
        let network = if self.allow_network { "with" } else { "without" };
        let subject = format!("{} on \"{}\", in {sandbox}, {network} a network", self.label(), task.title);
        let cost = format!("{} on {}: {}", report::name_of(agent), model.id, report::estimate(plan));
        format!("{}\n{}\n", printable(&subject), printable(&cost))
    }

    fn settings(&self) -> anyhow::Result<Settings> {
        let task = Task::read(&self.task)?;
        if task.network && !self.allow_network {
            warn("the task asks for a network, which only --allow-network gives");
        }
        let candidate =
            Candidate::parse(self.candidate.as_deref().unwrap_or_default(), &self.rest).map_err(Refusal::usage)?;
        let model =
            Model::new(self.model.clone(), self.model_url.clone(), self.price).map_err(Refusal::not_measured)?;
        let candidate_env = connection::variables(&self.env)?;
        if let Some((name, _)) = candidate_env.iter().find(|(_, value)| model.without_key(value) != *value) {
            return Err(Refusal::usage(format!("--env {name} holds the model's key, which a candidate never gets")));
        }
        let usage = |error: anyhow::Error| Refusal::usage(format_args!("{error:#}"));
        let mut cell = Cell { has_network: self.allow_network, ..Cell::default() };
        self.mounts.iter().try_for_each(|path| cell.show(path).map(drop)).map_err(usage)?;
        let mut agent_cell = Cell { env: connection::variables(&self.agent_env)?, ..cell.clone() };
        let (agent, agent_command) = self.agent(&mut agent_cell).map_err(usage)?;

        let day_cap = self.max_usd_day.unwrap_or(self.max_cost.max(Money(5_000_000)));
        let ledger = Ledger::of_user(self.max_cost, day_cap).map_err(Refusal::usage)?;
        let (runs, left) = (self.runs.or(task.runs).unwrap_or(DEFAULT_RUNS), ledger.left_today()?);
        let price = if agent == Agent::Exec && model.require_key().is_err() { Price::default() } else { model.price };
        let plan =
            Plan::new(runs, self.max_cost.min(left), price, agent.opening_tokens(&task.prompt)).map_err(|sums| {
                let limit = if left < self.max_cost { "What is left of today's --max-usd-day" } else { "--max-cost" };
                Refusal::not_measured(format_args!("{limit} is too small: {sums}"))
            })?;
        Ok(Settings {
            task,
            candidate,
            candidate_env,
            candidate_headers: connection::header_lines(&self.headers)?,
            agent,
            agent_command,
            agent_cell,
            cell,
            model: Arc::new(model.for_an_agent(OUTPUT_TOKENS)),
            ledger,
            plan,
            time: Duration::from_secs(self.timeout),
        })
    }

    /// The agent, and its command as the sandbox sees it.
    fn agent(&self, cell: &mut Cell) -> anyhow::Result<(Agent, Vec<String>)> {
        let is_anthropic = self.model.provider == Provider::Anthropic;
        let claude_code = |cell: &mut Cell| Ok((Agent::ClaudeCode, vec![cell.show_program("claude")?]));
        match (self.agent, &self.exec) {
            (None | Some(Agent::Exec), Some(line)) => Ok((Agent::Exec, cell.show_shell_line(line)?)),
            (_, Some(_)) => anyhow::bail!("--exec goes with --agent exec"),
            (Some(Agent::ClaudeCode), _) if !is_anthropic => anyhow::bail!("claude-code needs a model of Anthropic's"),
            (Some(Agent::ClaudeCode), _) => claude_code(cell),
            (None, _) if is_anthropic && cfg!(target_os = "linux") => {
                claude_code(cell).or(Ok((Agent::Builtin, Vec::new())))
            }
            _ => Ok((Agent::Builtin, Vec::new())),
        }
    }

    fn label(&self) -> String {
        let words = self.candidate.iter().chain(&self.rest).cloned().collect();
        Target::Stdio(Command { words, env: Vec::new(), folder: None }).label()
    }
}

impl Saver<'_> {
    fn save(&self, record: &Record) -> anyhow::Result<()> {
        files::replace(&self.0.join("eval.json"), &printable_json(serde_json::to_string_pretty(record)? + "\n"))?;
        Ok(files::replace(&self.0.join("eval.md"), &report::markdown(record))?)
    }
}

impl Observer for Saver<'_> {
    async fn during<T>(&self, step: &str, work: impl Future<Output = T>) -> T {
        progress::show(step, work).await
    }

    fn after_run(&self, record: &Record) -> anyhow::Result<()> {
        if let Some(run) = record.runs.last() {
            eprintln!("{}", report::line_of(run, |text| printable(text).into()));
        }
        self.save(record)
    }
}
