use clap::Args;
use doorman_audit::verification::{self, Check, Outcome};
use doorman_process::Exit;

use crate::{
    console::print_styled,
    options::Api,
    progress,
    render::terminal::{BAD, GOOD, WARNING},
};

#[derive(Args)]
pub struct Arguments {
    /// A folder written by `report --out`, or an audit's id or URL
    #[arg(value_name = "DIR|AUDIT")]
    subject: String,
    #[command(flatten)]
    api: Api,
}

pub async fn run(Arguments { subject, api }: Arguments) -> anyhow::Result<Exit> {
    let Check { outcome, detail } =
        progress::show("Fetching the tape", verification::of_subject(&subject, &api.url)).await?;
    let style = match outcome {
        Outcome::Verified => GOOD,
        Outcome::Refuted => BAD,
        Outcome::OtherRubric | Outcome::NoGrade => WARNING,
    };
    print_styled(&format!("{style}{}{style:#}: {detail}\n", outcome.words())).map(|()| outcome.exit())
}
