//! Streams what a person typed to their agents in one project.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use doorman_files as files;
use doorman_files::Problem;
use memchr::memmem::Finder;
use serde_json::Value;

use crate::{Harness, Machine, harnesses::claude_code, prompts::Prompt};

/// A longer line is a pasted image or a tool's output. Holding it would be most of the memory that is used.
pub const MAX_LINE_BYTES: usize = 4 << 20;
/// A large file is shared out among the threads in pieces of this size.
const PIECE_BYTES: u64 = 16 << 20;
const MOST_THREADS: usize = 4;

pub struct History {
    pub folders: Vec<PathBuf>,
    files: Vec<(PathBuf, Format)>,
    project: PathBuf,
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    /// JSON Lines. Only a row that holds the mark is parsed.
    Rows {
        mark: &'static str,
        prompt_in: RowReader,
    },
    Whole(fn(&Value) -> Vec<Prompt<'_>>),
}

/// It is given a row, and the project's folder.
type RowReader = for<'a> fn(&'a [u8], &Path) -> serde_json::Result<Option<Prompt<'a>>>;

#[derive(Default)]
pub struct Skipped {
    pub long_lines: usize,
    pub damaged_lines: usize,
    pub files: Vec<Problem>,
}

impl History {
    /// Transcripts in Claude Code's format.
    pub fn in_folder(folder: &Path) -> Result<Self, Problem> {
        std::fs::read_dir(folder).map_err(|error| Problem::new(folder, format_args!("cannot read it: {error}")))?;
        let files = files::with_extension(folder, "jsonl", 0)
            .into_iter()
            .map(|path| (path, claude_code::TRANSCRIPTS))
            .collect();
        Ok(Self { folders: vec![folder.into()], files, project: PathBuf::new() })
    }

    pub fn of_project(machine: &Machine) -> Self {
        let mut history = Self { folders: Vec::new(), files: Vec::new(), project: machine.root.clone() };
        for harness in Harness::ALL {
            (harness.profile().find_history)(machine, &mut history);
        }
        history
    }

    /// `take` is called from several threads, in no order.
    pub fn read(&self, take: &(dyn Fn(Prompt<'_>) + Sync)) -> Skipped {
        let pieces_of = |(path, format): &'_ (PathBuf, Format)| {
            let size =
                if matches!(format, Format::Whole(_)) { 1 } else { path.metadata().map_or(1, |file| file.len()) };
            let (path, format) = (path.clone(), *format);
            (0..size).step_by(PIECE_BYTES as usize).map(move |start| (path.clone(), format, start..start + PIECE_BYTES))
        };
        let (pieces, next): (Vec<_>, _) = (self.files.iter().flat_map(pieces_of).collect(), AtomicUsize::new(0));
        let work = || {
            let mut skipped = Skipped::default();
            while let Some((path, format, range)) = pieces.get(next.fetch_add(1, Relaxed)) {
                let outcome = match *format {
                    Format::Whole(prompts_in) => {
                        crate::document::read(path).map(|log| prompts_in(&log).into_iter().for_each(take))
                    }
                    Format::Rows { mark, prompt_in } => self
                        .read_piece(path, (mark, prompt_in), range.clone(), take, &mut skipped)
                        .map_err(|error| Problem::new(path, error)),
                };
                skipped.files.extend(outcome.err());
            }
            skipped
        };
        let count = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..count).map(|_| scope.spawn(work)).collect();
            threads.into_iter().map(|thread| thread.join().expect("reading does not panic")).fold(
                Skipped::default(),
                |all, part| Skipped {
                    long_lines: all.long_lines + part.long_lines,
                    damaged_lines: all.damaged_lines + part.damaged_lines,
                    files: [all.files, part.files].concat(),
                },
            )
        })
    }

    pub(crate) fn add(&mut self, folder: &Path, files: Vec<PathBuf>, format: Format) {
        if !files.is_empty() {
            self.folders.push(folder.into());
        }
        self.files.extend(files.into_iter().map(|path| (path, format)));
    }

    fn read_piece(
        &self,
        path: &Path,
        (mark, prompt_in): (&str, RowReader),
        range: Range<u64>,
        take: &dyn Fn(Prompt<'_>),
        skipped: &mut Skipped,
    ) -> io::Result<()> {
        // Inside a string a quote is escaped, so these match only keys and whole values. That spares parsing most rows.
        let (wanted, unwanted) = (Finder::new(mark), Finder::new("\"toolUseResult\":"));

        for_each_line(File::open(path)?, range, MAX_LINE_BYTES, |line, is_whole| {
            if wanted.find(line).is_none() || unwanted.find(line).is_some() {
                return;
            }
            let row = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            match prompt_in(row, &self.project) {
                Ok(Some(prompt)) => take(prompt),
                Ok(None) => {}
                Err(_) if is_whole => skipped.damaged_lines += 1,
                Err(_) => skipped.long_lines += 1,
            }
        })
    }
}

pub(crate) fn first_row(path: &Path) -> Option<Value> {
    let mut line = String::new();
    BufReader::new(File::open(path).ok()?.take(MAX_LINE_BYTES as u64)).read_line(&mut line).ok()?;
    serde_json::from_str(line.trim_start_matches('\u{feff}')).ok()
}

/// Gives each line that starts in the range, and whether all of it fitted in the limit.
fn for_each_line(
    mut file: impl Read + Seek,
    range: Range<u64>,
    limit: usize,
    mut take: impl FnMut(&[u8], bool),
) -> io::Result<()> {
    let mut at = file.seek(SeekFrom::Start(range.start.saturating_sub(1)))?;
    let (mut reader, mut long) = (BufReader::with_capacity(limit.min(256 << 10), file), Vec::new());
    if range.start > 0 {
        at += reader.skip_until(b'\n')? as u64;
    }
    while at < range.end {
        let buffer = reader.fill_buf()?;
        if let Some(end) = memchr::memchr(b'\n', buffer) {
            take(&buffer[..=end], true);
            reader.consume(end + 1);
            at += end as u64 + 1;
            continue;
        }
        long.clear();
        if (&mut reader).take(limit as u64).read_until(b'\n', &mut long)? == 0 {
            break;
        }
        let rest = if long.ends_with(b"\n") { 0 } else { reader.skip_until(b'\n')? };
        take(&long, rest == 0);
        at += (long.len() + rest) as u64;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_read_once_wherever_the_pieces_are_cut() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..3000 {
            let text: Vec<u8> = (0..rng.usize(..60)).map(|_| b"abcd\n"[rng.usize(..5)]).collect();
            let (step, mut lines) = (rng.u64(1..20), Vec::new());
            for start in (0..text.len() as u64).step_by(step as usize) {
                for_each_line(io::Cursor::new(&text), start..start + step, 8, |line, is_whole| {
                    lines.push((line.to_vec(), is_whole))
                })
                .unwrap();
            }
            let expected = text
                .split_inclusive(|&byte| byte == b'\n')
                .map(|line| (line[..line.len().min(8)].to_vec(), line.len() <= 8));
            assert_eq!(lines, expected.collect::<Vec<_>>());
        }
    }
}
