use clap::Args;
use doorman_calls::log::{self, Event, Record, Watcher};
use doorman_gate::loosely;
use doorman_harness::Machine;
use doorman_process::Exit;
use doorman_safety::text::printable;

use crate::{
    console::{print_json, print_styled},
    render::terminal::{BAD, DIM, GOOD, WARNING},
};

#[derive(Args)]
pub struct Arguments {
    /// Only this server's
    name: Option<String>,
    /// Leave out the calls that went ahead
    #[arg(long)]
    problems: bool,
    /// How many of the latest records to show
    #[arg(short = 'n', long, value_name = "COUNT", default_value_t = 50)]
    last: usize,
    /// Print one JSON object for each record
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let mut records = log::read(&Machine::at(".".as_ref())?)?;
    records.retain(|record| {
        arguments.name.as_ref().is_none_or(|name| loosely(name) == loosely(&record.server))
            && !(arguments.problems && record.event == Event::Called)
    });
    let records = &records[records.len().saturating_sub(arguments.last)..];
    if arguments.json {
        records.iter().try_for_each(print_json)?;
    } else if records.is_empty() {
        print_styled("The hook and the guard have logged nothing of that kind.\n")?;
    } else {
        print_styled(&records.iter().map(line).collect::<String>())?;
    }
    Ok(Exit::Fine)
}

fn line(Record { at, event, by, server, tool, why, .. }: &Record) -> String {
    let (style, event) = match event {
        Event::Called => (GOOD, "called"),
        Event::Asked => (WARNING, "asked"),
        Event::Marked => (WARNING, "marked"),
        Event::Blocked => (BAD, "blocked"),
        Event::Withheld => (BAD, "withheld"),
    };
    let by = if *by == Watcher::Hook { "hook" } else { "guard" };
    let [tool, why] = [("/", tool), (": ", why)].map(|(gap, part)| part.as_ref().map(|part| format!("{gap}{part}")));
    let about = format!("{server}{}{}", tool.unwrap_or_default(), why.unwrap_or_default());
    format!("{DIM}{at:.0}  {by:5}{DIM:#}  {style}{event:8}{style:#}  {}\n", printable(&about))
}
