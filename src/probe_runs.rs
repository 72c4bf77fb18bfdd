//! Rewrites a tape as one JSON document grouped by probe run, holding no more than a line in memory.

use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, PartialEq)]
struct Run {
    probe: String,
    run: u32,
}

/// A tape keeps each run's lines together, so a group ends where the next begins.
#[derive(Default)]
pub struct Grouper {
    partial_line: String,
    current: Option<Run>,
}

impl Grouper {
    pub fn start(audit_id: &str) -> String {
        format!(r#"{{"audit_id":{},"runs":["#, json!(audit_id))
    }

    pub fn push(&mut self, chunk: &str) -> String {
        let mut output = String::new();
        for piece in chunk.split_inclusive('\n') {
            self.partial_line.push_str(piece);
            if piece.ends_with('\n') {
                self.write_line(&mut output);
            }
        }
        output
    }

    pub fn finish(mut self) -> String {
        let mut output = String::new();
        self.write_line(&mut output);
        output + if self.current.is_some() { "]}]}" } else { "]}" }
    }

    fn write_line(&mut self, output: &mut String) {
        let line = std::mem::take(&mut self.partial_line);
        let line = line.trim_end();
        if line.is_empty() {
            return;
        }
        // Nothing is dropped: a line that names no run is shown as a string.
        let (run, turn) = match serde_json::from_str::<Run>(line) {
            Ok(run) => (run, std::borrow::Cow::Borrowed(line)),
            Err(_) => (Run { probe: "unknown".into(), run: 0 }, json!(line).to_string().into()),
        };
        if self.current.as_ref() == Some(&run) {
            output.push(',');
        } else {
            let close_previous = if self.current.is_some() { "]}," } else { "" };
            output.push_str(&format!(r#"{close_previous}{{"probe":{},"run":{},"turns":["#, json!(run.probe), run.run));
            self.current = Some(run);
        }
        output.push_str(&turn);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_groups_do_not_depend_on_where_chunks_are_cut() {
        let turns = [
            json!({"probe": "a", "run": 1}),
            json!({"probe": "a", "run": 1, "x": "\n"}),
            json!({"probe": "a", "run": 2}),
        ];
        let tape = format!("{}\n{}\n{}\nstray", turns[0], turns[1], turns[2]);
        let expected = json!({"audit_id": "id", "runs": [
            {"probe": "a", "run": 1, "turns": turns[..2]},
            {"probe": "a", "run": 2, "turns": turns[2..]},
            {"probe": "unknown", "run": 0, "turns": ["stray"]},
        ]});
        for cut in 0..tape.len() {
            let mut grouper = Grouper::default();
            let text =
                Grouper::start("id") + &grouper.push(&tape[..cut]) + &grouper.push(&tape[cut..]) + &grouper.finish();
            assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), expected);
        }
    }
}
