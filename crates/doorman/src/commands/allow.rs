use std::path::PathBuf;

use clap::Args;
use doorman_gate::{Subject, Trust, Verdict, explain_block, quoted};
use doorman_grade::Band;
use doorman_harness::{Identity, Inventory, Launch, Machine};
use doorman_mcp::network::parse_http_url;
use doorman_process::{Exit, Refusal};
use doorman_safety::{secrets, text::printable};
use serde_json::{Value, json};

use super::lists::Change;
use crate::{arguments::Api, guard::pins::PinFile, naming, verification, warn};

#[derive(Args)]
pub struct Arguments {
    /// The server's name in your harness, or the name of one of its tools
    #[arg(required_unless_present = "named", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    /// The same, for a name that starts with a hyphen
    #[arg(long = "name", conflicts_with = "name", hide = true)]
    named: Option<String>,
    /// The file that declares it, where several do
    #[arg(long, group = "target")]
    file: Option<PathBuf>,
    /// Its URL, if it is not configured yet
    #[arg(long, group = "target")]
    url: Option<String>,
    /// Where Claude Code says it comes from, if no file declares it: claudeai, dynamic, sdk
    #[arg(long, group = "target")]
    source: Option<String>,
    /// Its command, if it is not configured yet
    #[arg(last = true, group = "target")]
    command: Vec<String>,
    /// Allow it on the grade of this audit, which is verified first. The guard then holds it to that catalog
    #[arg(long, value_name = "ID")]
    audit: Option<String>,
    /// A note for the list
    #[arg(long, value_name = "TEXT")]
    why: Option<String>,
    #[command(flatten)]
    change: Change,
    #[command(flatten)]
    api: Api,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let (subject, trust, registry) =
        (subject(&arguments, &machine)?, Trust::read(&machine)?, arguments.change.registry(&machine));
    let ruling = trust.rule_on(&subject);
    if ruling.verdict == Verdict::Denied || subject.doubt.is_some() {
        return Err(Refusal::usage(format!("cannot allow {}", explain_block(&subject, ruling, &machine))));
    }
    if trust.lists.iter().any(|list| list.path == registry.allowlist() && !list.counts) {
        return Err(Refusal::usage(
            "this repository's allowlist does not count until you have reviewed it: run `doorman approve` first",
        ));
    }
    let mut basis = json!({"grade": null, "score": null, "audit_id": null, "basis": "operator"});
    if let Some(audit) = &arguments.audit {
        basis = on_grade(&subject, audit, &arguments.api, (!arguments.change.dry_run).then_some(&machine)).await?;
    }
    arguments.why.iter().for_each(|why| basis["why"] = json!(why));
    if !arguments.change.dry_run {
        registry.allow(&subject, &basis)?;
    }
    arguments.change.report("allow", "Allowed", &subject, &machine.shown(&registry.allowlist()))
}

fn subject(arguments: &Arguments, machine: &Machine) -> anyhow::Result<Subject> {
    let name = naming::server_in(arguments.name.as_ref().or(arguments.named.as_ref()).map_or("", String::as_str));
    let given =
        |launch: Launch| Subject { name: name.into(), identity: Some(Identity::of(&launch)), ..Subject::default() };
    if name.is_empty() || name.contains("://") {
        return Err(Refusal::usage("give the server's name in your harness; a URL goes after --url"));
    } else if arguments.url.iter().chain(&arguments.command).any(|word| word.contains(secrets::MASK)) {
        return Err(Refusal::usage("write out what is redacted; only a hash of it is stored"));
    } else if let Some(url) = &arguments.url {
        return parse_http_url(url).map(|_| given(Launch::of_url(url))).map_err(Refusal::usage);
    } else if !arguments.command.is_empty() {
        return Ok(given(Launch::of_words(arguments.command.clone())));
    } else if arguments.source.is_some() {
        return Ok(Subject::named(name, arguments.source.as_deref()));
    }
    let inventory = Inventory::read(machine);
    if let Some(server) = naming::find(&inventory, machine, name, arguments.file.as_deref())? {
        let references = server.identity.label.split("${").skip(1).filter_map(|rest| rest.split(['}', ':']).next());
        for variable in references.filter(|name| !secrets::is_secret_name(name) && !["input", "env"].contains(name)) {
            warn(format_args!(
                "{variable} is not set here. If it is set for your harness, run this again with the same value"
            ));
        }
        return Ok(server.into());
    }
    let subject = Subject::named(name, None);
    if subject.source.is_none() {
        inventory.problems.iter().for_each(warn);
        warn(format_args!(
            "no file here declares `{name}`, so this holds only for a server that no file declares, such as one from --mcp-config. \
             Once it is configured, run `doorman allow {}` again",
            quoted(name)
        ));
    }
    Ok(subject)
}

/// The fields of an entry that rests on an audit. With a machine, the guard is pinned to the audit's catalog.
pub async fn on_grade(subject: &Subject, audit: &str, api: &Api, pin_on: Option<&Machine>) -> anyhow::Result<Value> {
    let verification::Verified { audit_id, server_url, result, catalog } =
        verification::published(audit, &api.url).await?;
    let (summary, grade) = (&result.summary, &result.summary.grade);
    let identity = subject.identity.as_ref().filter(|identity| identity.url.as_ref() == Some(&server_url));
    let identity = identity.ok_or_else(|| {
        Refusal::usage(format!("that audit is of {server_url}, which is not what `{}` points to", subject.name))
    })?;
    if grade.grade == Band::F {
        return Err(Refusal(
            Exit::No,
            format!("that audit is an F: {}", printable(grade.hard_fail.as_deref().unwrap_or("its score is below 50"))),
        )
        .into());
    }
    if let Some(machine) = pin_on {
        PinFile::of(machine, &Identity::pin_key(&Launch::of_url(&server_url), None, machine)).update(|pin| {
            pin.accept_only(&catalog);
            (pin.name, pin.target, pin.fingerprint) =
                (Some(subject.name.clone()), identity.label.clone(), Some(summary.fingerprint.clone()));
        })?;
    }
    Ok(json!({
        "grade": grade.grade,
        "score": grade.score,
        "audit_id": audit_id,
        "basis": "graded",
        "model": summary.model,
        "evidence_sha256": summary.evidence_sha256,
        "fingerprint": summary.fingerprint,
    }))
}
