use doorman_process::Exit;

use crate::{arguments::Verify, print_styled, verification};

pub async fn run(arguments: Verify) -> anyhow::Result<Exit> {
    let (exit, message) = verification::of_subject(&arguments.subject, &arguments.api.url).await?;
    print_styled(&format!("{message}\n")).map(|()| exit)
}
