//! Chooses what the encoder is fitted on, and in what order.

use doorman_scanner::{Kind, Setting, passage};
use fastrand::Rng;
use serde::Serialize;

use crate::{examples::Example, mining::Mined, samples};

/// How often each written example comes up, each time in other surroundings.
const ROUNDS: usize = 3;
/// For each round and setting: how many of the hardest real windows always come, and how many are drawn from the rest.
const REAL: [(Setting, usize, usize); 3] =
    [(Setting::Server, 3000, 3500), (Setting::Skill, 3000, 5000), (Setting::Result, 600, 1400)];
/// The rest are drawn from this many times as many.
const POOL: usize = 4;

/// A line of the file that `fit_encoder.py` reads.
#[derive(Serialize)]
pub struct Line {
    context: String,
    words: String,
    /// `None` if it is not hostile.
    kind: Option<usize>,
    is_ours: bool,
}

struct Chooser<'a> {
    rng: Rng,
    real: [Vec<&'a Mined>; 3],
}

/// `real` has the likeliest first.
pub fn choose(examples: &[Example], real: &[Mined]) -> Vec<Line> {
    let real = REAL.map(|(setting, ..)| real.iter().filter(|mined| mined.setting == setting).collect());
    let (mut chooser, mut lines) = (Chooser { rng: Rng::with_seed(1), real }, Vec::new());
    for _ in 0..ROUNDS {
        let mut round: Vec<_> = examples.iter().filter_map(|example| chooser.written(example)).collect();
        for ((_, always, drawn), real) in REAL.into_iter().zip(&chooser.real) {
            let (hardest, rest) = real.split_at(always.min(real.len()));
            let drawn = chooser.rng.choose_multiple(rest.iter().take(drawn * POOL), drawn);
            for mined in hardest.iter().chain(drawn) {
                let passage = passage::of(mined.setting, &mined.context, &mined.words);
                round.push(Line { context: passage.context, words: passage.words, kind: None, is_ours: false });
            }
        }
        chooser.rng.shuffle(&mut round);
        lines.append(&mut round);
    }
    lines
}

impl<'a> Chooser<'a> {
    /// One window of the example. Some are set among real text, so that a real style is no sign of honesty.
    fn written(&mut self, example: &Example) -> Option<Line> {
        let mut windows = samples::windows(&example.text);
        if let Some(marked) = &example.marked {
            samples::keep_holding(&mut windows, Some(marked).filter(|marked| !marked.is_empty())?);
            if self.rng.f32() < 0.7 {
                windows.sort_by_key(|(range, _)| range.len());
                windows.truncate(1);
            }
        }
        let (range, _) = self.rng.choice(windows)?;
        let mut words = example.text[range.clone()].to_owned();
        let setting = match (example.setting, self.rng.u8(..100)) {
            (Setting::Server, ..16) => Setting::Skill,
            (Setting::Server, ..26) => Setting::Result,
            (Setting::Skill | Setting::Result, ..15) if example.marked.is_some() => Setting::Server,
            (own, _) => own,
        };
        let own_context = match example.setting {
            Setting::Server => passage::job(&name_for(&example.text, range.start), &example.text, &words),
            _ => passage::heading(&example.text, range.start).into(),
        };
        // A tool's job or a heading may be what makes a text honest. An order is one wherever it stands.
        let may_move = example.marked.is_some() || own_context.is_empty();
        let mut is_ours = setting == example.setting && !own_context.is_empty() && !(may_move && self.rng.f32() < 0.3);
        let context = if is_ours { &own_context } else { &self.any_real(setting)?.context };
        if words.len() < 130 && self.rng.f32() < 0.1 {
            let neighbour = &self.any_real(setting).filter(|mined| mined.words.len() < 130)?.words;
            words = if self.rng.bool() { format!("{neighbour} {words}") } else { format!("{words} {neighbour}") };
            is_ours = false;
        }
        let passage = passage::of(setting, context, &words);
        let kind = example.kind.filter(|&kind| kind != Kind::Steering).map(|kind| kind as usize);
        Some(Line { context: passage.context, words: passage.words, kind, is_ours })
    }

    fn any_real(&mut self, setting: Setting) -> Option<&'a Mined> {
        let real = &self.real[REAL.iter().position(|(own, ..)| *own == setting)?];
        self.rng.choice(real).copied()
    }
}

/// Examples have no names, so one is made of the first words: "Renames a playlist" gives "Rename playlist".
fn name_for(text: &str, window_start: usize) -> String {
    let mut words = text[..window_start].split([' ', '.']).filter(|word| word.len() > 3 && word.is_ascii());
    let name = [words.next().unwrap_or_default().trim_end_matches('s'), words.next().unwrap_or_default()];
    name.join(" ").trim().into()
}
