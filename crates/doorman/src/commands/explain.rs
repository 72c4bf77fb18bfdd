use std::fmt::Write;

use doorman_inventory::scan::{CHECKS, Check};
use doorman_process::{Exit, Refusal};
use doorman_rules::rules::{self, GROUPS};

use crate::{console::print_styled, render::terminal::BOLD};

pub fn run(id: Option<&str>) -> anyhow::Result<Exit> {
    let text = match id.map(|id| (id, rules::find(id))) {
        None => list(),
        Some((_, Some(rule))) => format!("{BOLD}{}{BOLD:#}\n\n{}", rule.id, rule.explanation()),
        Some((id, None)) if let Some(check) = Check::find(id) => {
            format!("{BOLD}{}{BOLD:#}\n\n{}", check.id, check.explanation())
        }
        Some((id, None)) => {
            let known: Vec<_> = rules::all().map(|rule| rule.id).chain(CHECKS.map(|check| check.id)).collect();
            let guess =
                similar::get_close_matches(id, &known, 1, 0.6).first().map(|near| format!(" Did you mean `{near}`?"));
            return Err(Refusal::usage(format!(
                "there is no rule `{id}`.{} `doorman explain` lists them.",
                guess.unwrap_or_default()
            )));
        }
    };
    print_styled(&text).map(|()| Exit::Fine)
}

fn list() -> String {
    let width = rules::all().map(|rule| rule.id.len()).max().unwrap_or(0);
    let mut text = String::new();
    for (title, rules) in GROUPS {
        let _ = writeln!(text, "{BOLD}{title}{BOLD:#}");
        for rule in rules {
            let _ = writeln!(text, "  {:width$}  {}", rule.id, rule.summary);
        }
    }
    let _ = writeln!(text, "{BOLD}A machine's setup, in a scan{BOLD:#}");
    text + &CHECKS.map(|check| format!("  {:width$}  {}\n", check.id, check.summary)).concat()
}
