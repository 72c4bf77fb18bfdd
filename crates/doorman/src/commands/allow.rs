use std::path::PathBuf;

use clap::Args;
use doorman_advisor::syncing;
use doorman_api::Power;
use doorman_gate::{Cause, Decision, Effect, Grounds, Subject, Terms, Trust, allow_command, explain_block, naming};
use doorman_harness::{Identity, Inventory, Launch, Machine};
use doorman_inventory::scan::Item;
use doorman_mcp::network::parse_http_url;
use doorman_process::{Exit, Refusal};
use doorman_safety::secrets;

use super::lists;
use crate::{
    console::{print_line, warn},
    options::{Api, Change, Name},
    progress,
    scanning::{self, ScanOptions},
};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    name: Name,
    /// The file that declares it, where several do
    #[arg(long, conflicts_with = "source")]
    file: Option<PathBuf>,
    /// Its URL, if it is not configured yet. With --file, as the harness fills it in
    #[arg(long, group = "target")]
    url: Option<String>,
    /// Where Claude Code says it comes from, if no file declares it: claudeai, dynamic, sdk
    #[arg(long, group = "target")]
    source: Option<String>,
    /// Its command, if it is not configured yet. With --file, as the harness fills it in
    #[arg(last = true, group = "target")]
    command: Vec<String>,
    /// Allow it on the grade of this audit, which is verified first. The guard then holds it to that catalog
    #[arg(long, value_name = "ID")]
    audit: Option<String>,
    /// Allow only the tools that read. The server is started once, to learn which those are
    #[arg(long)]
    read_only: bool,
    /// Ask a person before each call. With --read-only, before each that does more than read
    #[arg(long)]
    ask: bool,
    /// Keep a flagged result from the agent, in place of adding a notice to it
    #[arg(long)]
    withhold: bool,
    /// A note for the list
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    api: Api,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let (machine, change) = (Machine::at(".".as_ref())?, &arguments.change);
    let inventory = Inventory::read(&machine);
    let (name, tool) = arguments.name.split(&inventory);
    let (subject, trust) = (subject(name, &arguments, &inventory, &machine)?, Trust::read(&machine)?);
    let mut terms = Terms { tool, read_only: arguments.read_only, ask: arguments.ask, withhold: arguments.withhold };
    let ruling = trust.rule_on(&subject);
    if ruling.decision == Decision::Denied || subject.doubt.is_some() {
        return Err(Refusal::usage(format!("cannot allow {}", explain_block(&subject, ruling, &machine))));
    }
    let rules = trust.rules_for(&subject);
    if let Some(tool) = &terms.tool
        && let Some(obstacle) = rules.on(tool, || true).filter(|obstacle| obstacle.cause == Cause::Denied)
    {
        let (reason, remedy) = rules.explain(obstacle, tool, &machine);
        return Err(Refusal::usage(format!("cannot allow `{tool}`: {reason}. {remedy}")));
    }
    let mut grounds = Grounds::default();
    if let Some(earlier) =
        ruling.entry().filter(|entry| ruling.decision == Decision::Allowed && entry.terms.tool.is_none())
    {
        // Asking for more care must not undo any.
        if terms.withhold && !terms.read_only && !terms.ask {
            (terms.read_only, terms.ask) = (earlier.terms.read_only, earlier.terms.ask);
            grounds = if terms.tool.is_none() { earlier.grounds.clone() } else { grounds };
        } else if terms.tool.is_none() && earlier.terms != Terms::default() && earlier.terms != terms {
            warn(format_args!("this replaces its earlier conditions:{}", &earlier.terms.to_string()[1..]));
        }
    }
    if let Some(audit) = &arguments.audit {
        let pin_on = (!change.dry_run).then_some(&machine);
        grounds =
            progress::show("Fetching the tape", syncing::on_grade(&subject, audit, &arguments.api.url, pin_on)).await?;
    }
    grounds.why = arguments.why;
    lists::put(Effect::Allow, &terms, std::slice::from_ref(&subject), &grounds, change, &machine)?;
    if terms.read_only && !change.dry_run {
        learn_tools(&subject, &terms, change.json).await?;
    }
    Ok(Exit::Fine)
}

/// The hook is told only a tool's name, so it goes by what a scan has seen.
async fn learn_tools(subject: &Subject, terms: &Terms, is_quiet: bool) -> anyhow::Result<()> {
    let (scene, names) = (ScanOptions::default().at(".".as_ref())?, [subject.name.clone()]);
    let scan = scanning::run(scene.scanner(&names)).await;
    let is_it = |item: &&Item| item.server.as_ref().map(|server| &server.identity) == subject.identity.as_ref();
    let Some(report) = scan.items.iter().filter(is_it).find_map(Item::report) else {
        warn("its tools could not be listed, so until a scan or the guard has seen them, each is judged by its name");
        return Ok(());
    };
    let tools = report.tool_powers.iter().filter(|tool| terms.covers(&tool.tool));
    let (reading, others): (Vec<_>, Vec<_>) = tools.partition(|tool| Power::only_read(&tool.powers));
    for (label, tools) in [("Only read", reading), ("May do more", others)] {
        if !is_quiet && !tools.is_empty() {
            print_line(&format!("{label}: {}", Vec::from_iter(tools.iter().map(|tool| &*tool.tool)).join(", ")))?;
        }
    }
    Ok(())
}

fn subject(name: &str, arguments: &Arguments, inventory: &Inventory, machine: &Machine) -> anyhow::Result<Subject> {
    if name.is_empty() || arguments.name.is_a_url() {
        return Err(Refusal::usage("give the server's name in your harness; a URL goes after --url"));
    }
    if name.contains('*') && inventory.servers.iter().all(|server| server.name != name) {
        return Err(Refusal::usage("an allow is for one server, so give its whole name"));
    }
    if arguments.url.iter().chain(&arguments.command).any(|word| word.contains(secrets::MASK)) {
        return Err(Refusal::usage("write out what is redacted; only a hash of it is stored"));
    }
    if arguments.source.is_some() {
        return Ok(Subject::named(name, arguments.source.as_deref()));
    }
    let given = match &arguments.url {
        Some(url) => Some(parse_http_url(url).map(|_| Launch::of_url(url)).map_err(Refusal::usage)?),
        None => Some(Launch::of_words(arguments.command.clone())).filter(|launch| !launch.words.is_empty()),
    };
    if let (Some(given), None) = (&given, &arguments.file) {
        return Ok(Subject { name: name.into(), identity: Some(Identity::of(given)), ..Subject::default() });
    }
    if let Some(server) = naming::find(inventory, machine, name, arguments.file.as_deref())? {
        let server = given.map_or_else(|| server.clone(), |given| server.with_target(&given, machine));
        let references = server.identity.label.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next());
        for variable in references.filter(|name| !secrets::is_secret_name(name) && !["input", "env"].contains(name)) {
            warn(format_args!(
                "{variable} is not set here. If it is set for your harness, run this again with the same value"
            ));
        }
        return Ok(Subject::from(&server));
    }
    let subject = Subject::named(name, None);
    if subject.source.is_none() {
        inventory.problems.iter().for_each(warn);
        warn(format_args!(
            "no file here declares `{name}`, so this holds only for a server that no file declares, such as one from --mcp-config. \
             Once it is configured, run `{}` again",
            allow_command(&subject, inventory, machine)
        ));
    }
    Ok(subject)
}
