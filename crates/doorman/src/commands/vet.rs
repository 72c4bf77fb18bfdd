use std::time::Duration;

use clap::Args;
use doorman_advisor::vetting::{
    Review,
    candidate::Kind,
    note,
    steps::{Options, Vet},
};
use doorman_api::x402::Network;
use doorman_audit::handshake::DEFAULT_TIMEOUT;
use doorman_model::ModelOptions;
use doorman_process::{Exit, Refusal};
use doorman_safety::secrets;

use crate::{
    console::{print_json, print_line, warn},
    options::{Api, project_at},
    packages::PackageOptions,
    progress::Spinner,
};

#[derive(Args)]
#[command(mut_arg("model", |model| model.help("Your model for the fit step. A bare name is Anthropic's").env("DOORMAN_MODEL")))]
pub struct Arguments {
    /// A server's URL, npm:NAME[@VERSION], pip:NAME[==VERSION], a skill's file or folder, or a repository's folder or URL
    candidate: String,
    /// A package's arguments
    #[arg(last = true, value_name = "ARGUMENT")]
    package_arguments: Vec<String>,
    /// Pass a variable to a package. May be repeated
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// How long one request to a package may take
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT.as_secs())]
    timeout: u64,
    /// What you want it for. Only your own model is told
    #[arg(long, value_name = "TEXT")]
    needed_for: Option<String>,
    /// What it is, where its address does not say
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<Kind>,
    /// Stop before anything is spent, or sent to the service
    #[arg(long)]
    dry_run: bool,
    /// Ask only for a static audit, which is free
    #[arg(long)]
    static_only: bool,
    /// Ask for an audit even if there is a grade, or the last audit failed
    #[arg(long)]
    refresh: bool,
    /// The only chain to pay on: base or base-sepolia. The key is read from DOORMAN_WALLET_KEY
    #[arg(long, default_value = "base")]
    network: Network,
    /// How long to follow the audit
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    wait: u64,
    /// Write no review note
    #[arg(long)]
    no_note: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    api: Api,
    #[command(flatten)]
    model: ModelOptions,
    #[command(flatten)]
    packages: PackageOptions,
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let Arguments { ref candidate, network, dry_run, static_only, refresh, wait, .. } = arguments;
    let (machine, kind) = (project_at(".".as_ref())?, arguments.kind.map_or_else(|| Kind::of(candidate), Ok)?);
    let (needed_for, api) = (arguments.needed_for.as_deref(), &arguments.api.url);
    let mut vet = Vet {
        options: Options { candidate, needed_for, api, network, dry_run, static_only, refresh, wait },
        machine: &machine,
        observer: &Spinner,
        model: arguments.model.resolve().map_err(Refusal::usage)?.map(|(model, _)| model),
        ledger: arguments.model.ledger().map_err(Refusal::usage)?,
        review: Review::of(secrets::mask(candidate).into(), kind),
    };
    let hints = arguments.packages.hints(&arguments.package_arguments, &arguments.env)?;
    let audit = async |package: &_| {
        arguments.packages.sandboxed().collect(package, &hints, Duration::from_secs(arguments.timeout)).await.0
    };
    let (exit, mut review) = (vet.run(audit).await?, vet.review);
    if !arguments.no_note && !dry_run {
        // Money may have been spent, so the result is shown even if the note cannot be written.
        review.note = note::write(&review, &machine)
            .inspect_err(|error| warn(format_args!("cannot write the note: {error}")))
            .ok();
    }
    if arguments.json {
        return print_json(&review).map(|()| exit);
    }
    print_line(&format!("{}: {}", review.verdict, review.reason))?;
    if let Some(path) = &review.note {
        print_line(&format!("Review note: {}", machine.shown(path)))?;
    }
    if let Some(command) = &review.allow_command {
        print_line(&format!("To let it in, a person can run: {command}"))?;
    }
    Ok(exit)
}
