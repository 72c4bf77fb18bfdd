//! `doorman --help`, which lists the commands by the job that they do.

use std::fmt::Write;

use crate::render::terminal::BOLD;

const JOBS: [(&str, &[&str]); 6] = [
    ("Start here", &["scan", "install", "doctor"]),
    ("Grade a server or a skill", &["report", "diff", "verify", "explain"]),
    ("Decide what may run", &["allow", "deny", "revoke", "list", "approve", "lock", "log"]),
    ("Guard a server", &["guard", "login", "logout"]),
    ("Find servers, and follow their grades", &["needs", "vet", "eval", "watch", "sync", "audit", "discover"]),
    ("Other", &["uninstall", "completions", "schema"]),
];

pub fn grouped(parser: clap::Command) -> clap::Command {
    let mut page = format!("{{about}}\n\n{BOLD}Usage:{BOLD:#} doorman [COMMAND] [--help]\n");
    page += "With no command, it says where this machine stands.\n";
    for (job, names) in JOBS {
        let _ = writeln!(page, "\n{BOLD}{job}{BOLD:#}");
        for command in names.iter().filter_map(|name| parser.find_subcommand(name)) {
            let _ = writeln!(page, "  {:13}{}", command.get_name(), command.get_about().cloned().unwrap_or_default());
        }
    }
    parser.help_template(page + "\n{options}{after-help}")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_command_that_is_not_hidden_has_a_job() {
        let parser = crate::commands::parser();
        let shown = parser.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name);
        assert_eq!(BTreeSet::from_iter(shown), JOBS.iter().flat_map(|(_, names)| *names).copied().collect());
    }
}
