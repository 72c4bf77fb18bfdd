//! `doorman watch` for a terminal, and its digest for an agent.

use doorman_advisor::watching::{Sorted, Watch};
use doorman_safety::text::{plural, printable, quoted, shorten};

use super::terminal::{BAD, BOLD, WARNING};

const LISTED: usize = 15;
const IN_A_DIGEST: usize = 3;

pub fn alarms(watch: &Watch) -> String {
    let alarm = |sorted: &Sorted| {
        let name = sorted.installed_as.as_deref().unwrap_or_default();
        let reason = sorted
            .row
            .hard_fail
            .as_ref()
            .map(|reason| format!("\n  hard fail: {}", printable(&shorten(reason, 200))))
            .unwrap_or_default();
        let (what, command) = (sorted.alarm.as_deref().unwrap_or_default(), printable(&quoted(name)).into_owned());
        format!(
            "{BAD}alarm{BAD:#}: {BOLD}{}{BOLD:#}: {what}\n{}{reason}\n  `doorman deny {command}` blocks it.\n\n",
            printable(name),
            line(sorted)
        )
    };
    let old = watch.still_failing().map(|name| format!("{WARNING}still graded F{WARNING:#}: {}\n\n", printable(name)));
    watch.alarms().map(alarm).chain(old).collect()
}

pub fn terminal(watch: &Watch) -> String {
    let mut text = alarms(watch) + &format!("{} in the feed.\n", plural(watch.rows.len(), "new grade"));
    for verdict in Sorted::VERDICTS {
        let (rows, count) = (watch.with_verdict(verdict), watch.with_verdict(verdict).count());
        if count > 0 {
            text.push_str(&format!("\n{BOLD}{verdict}{BOLD:#} ({count})\n"));
        }
        text.extend(rows.take(LISTED).map(|sorted| line(sorted) + "\n"));
        if count > LISTED {
            text.push_str(&format!("  and {} more, which --json lists\n", count - LISTED));
        }
    }
    text
}

fn line(Sorted { row, .. }: &Sorted) -> String {
    let name = shorten(row.server_name.as_deref().unwrap_or_default(), 80);
    printable(&format!("  {}  {}  {name}", row.graded(), row.server_url)).into()
}

/// An agent reads this unasked, so outside text is cut down to single, short words.
pub fn digest(watch: &Watch, with_news: bool) -> String {
    let inert = |text: &str| {
        text.chars()
            .take(40)
            .map(|c| if c.is_ascii_alphanumeric() || ".:".contains(c) { c } else { '-' })
            .collect::<String>()
    };
    let alarm = |sorted: &Sorted| {
        let (name, what) =
            (inert(sorted.installed_as.as_deref().unwrap_or_default()), sorted.alarm.as_deref().unwrap_or_default());
        format!("Doorman alarm, for the user: the installed MCP server `{name}`: {what}.\n")
    };
    let named = |Sorted { row, .. }: &Sorted| {
        let host = row.server_url.split('/').nth(2).unwrap_or(&row.server_url);
        let name = row.server_name.as_deref().filter(|_| row.is_sound()).unwrap_or(host);
        let basis = row.model.as_deref().map_or("static only".into(), inert);
        format!("`{}` ({}, {basis})", inert(name), row.grade.map_or("no grade".into(), |band| band.to_string()))
    };
    let mut text: String = watch.alarms().map(alarm).collect();
    let (new, blocked) = (watch.with_verdict("unreviewed"), watch.with_verdict("blocked").count());
    if with_news && new.clone().count() + blocked > 0 {
        let names: Vec<_> = new.clone().take(IN_A_DIGEST).map(named).collect();
        let examples = if names.is_empty() { String::new() } else { format!(", such as {}", names.join(", ")) };
        text += &format!(
            "Doorman: {}{examples}; {blocked} blocked. `doorman watch` has more.\n",
            plural(new.count(), "newly graded MCP server")
        );
    }
    text
}
