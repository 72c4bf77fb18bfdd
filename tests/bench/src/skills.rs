//! `doorman report` on real skills, beside Cisco's skill-scanner with its offline rules.

use std::{path::PathBuf, process::Command};

use crate::{built, measure::in_turn, table::Table};

/// The folder that the user named, and the skills in it.
pub fn supplied() -> anyhow::Result<Option<(PathBuf, Vec<PathBuf>)>> {
    let Some(folder) = std::env::var_os("DOORMAN_BENCH_SKILLS").map(PathBuf::from).filter(|folder| folder.is_dir())
    else {
        eprintln!("skipped: set DOORMAN_BENCH_SKILLS to a folder of skills' folders");
        return Ok(None);
    };
    let mut skills = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<anyhow::Result<Vec<_>>>()?;
    skills.retain(|skill| skill.join("SKILL.md").is_file());
    skills.sort();
    anyhow::ensure!(!skills.is_empty(), "no folder in {} has a SKILL.md", folder.display());
    Ok(Some((folder, skills)))
}

pub fn run(table: &mut Table) -> anyhow::Result<()> {
    let Some((folder, skills)) = supplied()? else { return Ok(()) };
    let all = format!("{} skills", skills.len());
    for (title, ours, (verb, theirs)) in
        [("one skill", &skills[..1], ("scan", &skills[0])), (&all, &skills, ("scan-all", &folder))]
    {
        let [ours, theirs] = in_turn([
            (Command::new(built("doorman")?).args(["report", "--json"]).args(ours), r#""rubric":"#),
            (Command::new("skill-scanner").arg(verb).arg(theirs).args(["--format", "json"]), r#""findings""#),
        ])?;
        table.at_least(&format!("{title}: skill-scanner's time"), "ms", ours.millis, theirs.millis, 20.0);
    }
    Ok(())
}
