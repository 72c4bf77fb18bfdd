//! Printing, and asking.

use std::{
    fmt::Display,
    io::{ErrorKind, IsTerminal, Write},
};

use doorman_safety::{
    plain::in_plain_words,
    text::{printable, printable_json},
};

use crate::render;

/// Prints text that has colours, which are dropped unless the terminal wants them.
pub fn print_styled(text: &str) -> anyhow::Result<()> {
    print_to(anstream::stdout().lock(), text)
}

pub fn print_plain(text: &str) -> anyhow::Result<()> {
    print_to(std::io::stdout().lock(), text)
}

/// Prints one line that may hold outside text.
pub fn print_line(text: &str) -> anyhow::Result<()> {
    print_plain(&format!("{}\n", printable(text)))
}

pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    print_plain(&printable_json(serde_json::to_string_pretty(value)? + "\n"))
}

/// Asks the person at the terminal. `None` if there is none.
pub async fn confirm(question: &str) -> anyhow::Result<Option<bool>> {
    if !std::io::stdin().is_terminal() {
        return Ok(None);
    }
    eprint!("{} [y/N] ", printable(question));
    let answer =
        tokio::task::spawn_blocking(|| std::io::stdin().lines().next().transpose()).await??.unwrap_or_default();
    Ok(Some(["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
}

/// A reader that has seen enough, such as `head`, does not change the exit code.
fn print_to(mut out: impl Write, text: &str) -> anyhow::Result<()> {
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(anyhow::Error::from(error).context("cannot write to stdout"))
        }
        _ => Ok(()),
    }
}

pub fn warn(message: impl Display) {
    let style = render::terminal::WARNING;
    anstream::eprintln!("{style}warning{style:#}: {}", printable(&in_plain_words(message)));
}
