//! What the start-up hook has yet to tell the user about the feed.

use std::path::Path;

use doorman_files as files;
use doorman_safety::text::printable;

use crate::watching::{State, Watch};

pub const FILE: &str = "notify.md";
const MOST_LINES: usize = 20;

/// Adds the news, and moves the cursor. Of two runs that began from `last_run`, only the first counts, and gets true.
pub fn add(
    news: &str,
    watch: &mut Watch,
    state_file: &Path,
    last_run: Option<jiff::Timestamp>,
) -> anyhow::Result<bool> {
    let (folder, path) = (state_file.with_file_name(""), state_file.with_file_name(FILE));
    // The lock is not held over the network, since `take` waits for it.
    let _lock = files::lock(&folder)?;
    if State::read(state_file)?.updated != last_run {
        return Ok(false);
    }
    if !news.is_empty() {
        let unread = files::read(&path)?.unwrap_or_default();
        let mut lines: Vec<_> = news.lines().chain(unread.lines()).collect();
        lines.sort_by_key(|line| !line.starts_with("Doorman alarm"));
        files::replace(&path, &(lines[..lines.len().min(MOST_LINES)].join("\n") + "\n"))?;
    }
    watch.state.write(state_file).map(|()| true)
}

/// The digest is deleted once `show` has succeeded.
pub fn take(path: &Path, folder: &Path, show: impl FnOnce(&str) -> anyhow::Result<()>) -> anyhow::Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let _lock = files::lock(folder)?;
    let digest = files::read(path)?.unwrap_or_default();
    show(&digest.lines().take(MOST_LINES).map(|line| format!("{}\n", printable(line))).collect::<String>())?;
    Ok(std::fs::remove_file(path)?)
}
