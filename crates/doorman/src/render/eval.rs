use std::path::Path;

use doorman_eval::{record::Record, report, verdict::Verdict};
use doorman_safety::text::printable;

use super::terminal::{BAD, GOOD, WARNING};

pub fn verdict(record: &Record, folder: &Path) -> String {
    let (rows, sentences) = report::findings(record);
    let widths: [usize; 4] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; 4]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        format!("{}\n", cells.trim_end())
    };
    let verdict = record.judgement.verdict;
    let style = match verdict {
        Verdict::Adopt => GOOD,
        Verdict::Decline => BAD,
        Verdict::Inconclusive => WARNING,
    };
    format!(
        "{style}{verdict}{style:#} {}: {}\n{}{}See {}\n",
        printable(&record.candidate),
        printable(&record.judgement.reason),
        rows.iter().map(line).collect::<String>(),
        sentences.iter().map(|sentence| format!("{sentence}\n")).collect::<String>(),
        printable(&folder.join("eval.md").to_string_lossy()),
    )
}
