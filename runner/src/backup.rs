//! Copies a service's database to a file of JSON Lines, and back.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    path::Path,
};

use anyhow::{Context, ensure};
use doorman_api::{MOST_RESTORED_ROWS, Rows};
use doorman_audit::service::Service;
use tempfile::NamedTempFile;

/// The file is replaced only by a whole backup, and only its owner can read it. Returns a line for the operator.
pub async fn save(service: &Service, path: &Path) -> anyhow::Result<String> {
    let unwritable = || format!("{} cannot be written", path.display());
    let folder = std::path::absolute(path)?.with_file_name("");
    let (mut file, mut after, mut count) = (NamedTempFile::new_in(folder).with_context(unwritable)?, None, 0);
    loop {
        let page = service.backup_page(after.as_deref()).await?;
        file.write_all((serde_json::to_string(&page)? + "\n").as_bytes()).with_context(unwritable)?;
        (after, count) = (page.next_after, count + page.rows.len());
        if after.is_none() {
            file.as_file().sync_all().with_context(unwritable)?;
            file.persist(path).with_context(unwritable)?;
            return Ok(format!("Saved {count} rows to {}.", path.display()));
        }
    }
}

pub async fn restore(service: &Service, path: &Path) -> anyhow::Result<String> {
    let mut is_whole = false;
    for page in pages(path)? {
        is_whole = page?.next_after.is_none();
    }
    ensure!(is_whole, "{} is cut short, so nothing was restored", path.display());
    let (mut added, mut all) = (0, 0);
    // Other rows refer to audits.
    for are_audits in [true, false] {
        for page in pages(path)? {
            let mut page = page?;
            if (page.table == "audits") != are_audits {
                continue;
            }
            for rows in std::mem::take(&mut page.rows).chunks(MOST_RESTORED_ROWS) {
                added += service.restore(&Rows { rows: rows.into(), ..page.clone() }).await?;
                all += rows.len();
            }
        }
    }
    Ok(format!("Restored {added} of {all} rows. Any others were there already."))
}

fn pages(path: &Path) -> anyhow::Result<impl Iterator<Item = anyhow::Result<Rows>>> {
    let file = File::open(path).with_context(|| format!("{} cannot be read", path.display()))?;
    let lines = BufReader::new(file).lines().zip(1..);
    let lines = lines.filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    Ok(lines.map(move |(line, number)| {
        let page = line.ok().and_then(|line| serde_json::from_str(line.trim_start_matches('\u{feff}')).ok());
        page.with_context(|| format!("line {number} of {} is not part of a backup", path.display()))
    }))
}
