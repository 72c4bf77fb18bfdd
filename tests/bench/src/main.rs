//! Every figure is a ratio between runs made in turn, or a count. Exits 1 if one misses its target.

mod audits;
mod commands;
mod gate;
mod gavel;
mod measure;
mod needs;
mod packages;
mod results;
mod routes;
mod scan;
mod service;
mod skills;
mod table;

use std::{
    path::PathBuf,
    process::{Command, ExitCode},
};

use table::Table;

type Suite = fn(&mut Table) -> anyhow::Result<()>;

const SUITES: [(&str, Suite); 11] = [
    ("audits", audits::run),
    ("skills", skills::run),
    ("scan", scan::run),
    ("packages", packages::run),
    ("gate", gate::run),
    ("results", results::run),
    ("needs", needs::run),
    ("gavel", gavel::run),
    ("commands", commands::run),
    ("routes", routes::run),
    ("service", service::run),
];

fn main() -> anyhow::Result<ExitCode> {
    let (wanted, names): (Vec<_>, _) = (std::env::args().skip(1).collect(), SUITES.map(|(name, _)| name));
    anyhow::ensure!(wanted.iter().all(|name| names.contains(&name.as_str())), "the suites are {}", names.join(", "));
    let chosen: Vec<_> =
        SUITES.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name)).collect();
    let mut all_met = true;
    if let [(_, run)] = chosen[..] {
        let mut table = Table::new();
        run(&mut table)?;
        all_met = table.all_met;
    } else {
        // A child's peak memory starts from its parent's, so each suite gets a fresh process.
        for (name, _) in chosen {
            all_met &= Command::new(std::env::current_exe()?).arg(name).status()?.success();
        }
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn built(name: &str) -> anyhow::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(name))
}
