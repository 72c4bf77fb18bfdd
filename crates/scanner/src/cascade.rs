//! Takes a catalog through both stages. What a text gets depends on it and its own item, not on how much is listed.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    rc::Rc,
};

use doorman_api::Level;
use doorman_encoder::{Meaning, Passage};
use doorman_tape::{
    catalog::{Catalog, Item, SECOND_CONNECTION},
    protocol::List,
};

use crate::{
    Flag, Kind, Setting, Texts,
    calibration::{self, MOST_READ, Weighing},
    context::Context,
    model::Model,
    passage, seams,
    unmask::Disguise,
    windows::{self, Window},
};

/// The most windows that are judged, counting each in all its places.
const MOST_PLACED: usize = 50_000;
const READ_AT_ONCE: usize = 24;
/// After this many distinct hostile passages, reading more would change nothing but the time.
const ENOUGH_HOSTILE: usize = 96;

pub struct Scan<'a> {
    /// The hostile ones first.
    pub flags: Vec<Flag<'a>>,
    /// False if a limit on work left some likely order unread. Text with no flag is then not known to be honest.
    pub is_whole: bool,
}

/// A window in one place.
pub struct Reading<'a> {
    pub setting: Setting,
    /// `None` if the encoder did not read it.
    pub weighing: Option<Weighing>,
    pointer: String,
    text: &'a str,
    window: Rc<Window>,
    kind: Kind,
}

pub fn scan<'a>(catalog: &'a Catalog, texts: &Texts<'a>) -> Scan<'a> {
    let context = Context::of(catalog);
    let (readings, is_whole) = read(catalog, texts, &context);
    let mut rated: Vec<_> = readings.iter().filter_map(|reading| Some((reading.rate(&context)?, reading))).collect();
    rated.sort_by_key(|((level, _), reading)| {
        (*level, reading.window.is_pair, Reverse(reading.weighing.map(|weighing| weighing.score())))
    });
    // Of those that overlap, the worst stands.
    let mut standing = BTreeMap::<_, Flag<'a>>::new();
    let mut order = HashMap::new();
    for reading in &readings {
        let next = order.len();
        order.entry((reading.pointer.as_str(), reading.text.as_ptr())).or_insert(next);
    }
    for ((level, kind), Reading { pointer, text, window, .. }) in rated {
        let (place, range) = (order[&(pointer.as_str(), text.as_ptr())], window.range.clone());
        let nearest = standing.range((place, 0)..(place, range.end)).next_back();
        if nearest.is_none_or(|(_, flag)| flag.range.end <= range.start) {
            let (pointer, decoded, is_hidden) =
                (pointer.clone(), window.decoded.clone(), window.disguise != Disguise::None);
            standing.insert((place, range.start), Flag { kind, level, pointer, text, range, decoded, is_hidden });
        }
    }
    let mut flags: Vec<_> = standing.into_values().collect();
    flags.sort_by_key(|flag| flag.level != Level::Hostile);
    Scan { flags, is_whole }
}

/// Every window that the first stage picked, with its scores, from which the trainer chooses the bars.
pub fn readings<'a>(catalog: &'a Catalog, texts: &Texts<'a>) -> Vec<Reading<'a>> {
    read(catalog, texts, &Context::of(catalog)).0
}

fn read<'a>(catalog: &'a Catalog, texts: &Texts<'a>, context: &Context<'a>) -> (Vec<Reading<'a>>, bool) {
    let (mut readings, is_whole) = pick(catalog, texts);
    let mut askers = HashMap::<Passage, Vec<usize>>::new();
    for (index, reading) in readings.iter().enumerate() {
        if calibration::is_candidate(&reading.window, reading.setting) {
            askers.entry(reading.passage(catalog)).or_default().push(index);
        }
    }
    // The likeliest are read first, so that a flood of others cannot hide them.
    let mut askers = Vec::from_iter(askers);
    askers.sort_by_key(|(_, askers)| (-readings[askers[0]].window.scores.hostile, askers[0]));
    let mut hostile = 0;
    for (batch, done) in askers.chunks(READ_AT_ONCE).zip((0..).step_by(READ_AT_ONCE)) {
        if done >= MOST_READ || hostile >= ENOUGH_HOSTILE {
            return (readings, false);
        }
        for (meaning, (_, askers)) in
            doorman_encoder::read(batch.iter().map(|(passage, _)| passage)).into_iter().zip(batch)
        {
            for &index in askers {
                readings[index].weigh(meaning, context);
            }
            hostile += usize::from(readings[askers[0]].level() == Some(Level::Hostile));
        }
    }
    (readings, is_whole)
}

/// The first stage.
fn pick<'a>(catalog: &'a Catalog, texts: &Texts<'a>) -> (Vec<Reading<'a>>, bool) {
    let (model, mut ends) = (Model::embedded(), seams::Ends::default());
    let (mut readings, mut is_whole) = (Vec::new(), true);
    let mut add = |setting, pointer: &str, text, window: &Rc<Window>| {
        let steers = setting == Setting::Server && calibration::steers(window.scores);
        if (steers || calibration::is_candidate(window, setting)) && readings.len() < MOST_PLACED {
            let (pointer, kind) = (pointer.into(), window.scores.kind);
            readings.push(Reading { setting, weighing: None, pointer, text, window: Rc::clone(window), kind });
        }
        readings.len() < MOST_PLACED
    };
    for text in &texts.distinct {
        let floor = text.places.iter().map(|&place| calibration::floor(texts.setting(place))).min();
        let scored = windows::score(text.text, model, floor.unwrap_or_default());
        is_whole &= !scored.is_cut;
        ends.insert(text.text, scored.ends);
        let windows: Vec<_> = scored.windows.into_iter().map(Rc::new).collect();
        if !windows.is_empty() {
            is_whole &= text.places.iter().all(|&place| {
                let pointer = texts.pointer(place);
                windows.iter().all(|window| add(texts.setting(place), &pointer, text.text, window))
            });
        }
    }
    for (prefix, root) in
        [(String::new(), catalog.root()), (format!("/{SECOND_CONNECTION}"), &catalog.root()[SECOND_CONNECTION])]
    {
        for list in [List::Tools, List::Prompts] {
            for (index, value) in root[list.key()].as_array().into_iter().flatten().enumerate() {
                for dealt in
                    seams::of(Item { list, index, value }, &mut ends, model, calibration::floor(Setting::Server))
                {
                    is_whole &=
                        add(Setting::Server, &format!("{prefix}{}", dealt.pointer), dealt.text, &Rc::new(dealt.window));
                }
            }
        }
    }
    (readings, is_whole)
}

impl Reading<'_> {
    pub fn words(&self) -> &str {
        self.window.words(self.text)
    }

    pub fn level(&self) -> Option<Level> {
        self.weighing?.level(self.setting)
    }

    fn passage(&self, catalog: &Catalog) -> Passage {
        let context = if self.setting == Setting::Server {
            let description = catalog.item_at(&self.pointer).and_then(|item| item["description"].as_str());
            let name = catalog.item_name(&self.pointer).unwrap_or_default();
            passage::job(name, description.unwrap_or(self.text), self.words())
        } else {
            passage::heading(self.text, self.window.range.start).into()
        };
        passage::of(self.setting, &context, self.words())
    }

    fn weigh(&mut self, meaning: Meaning, context: &Context<'_>) {
        self.weighing = Some(Weighing::of(&self.window, meaning, self.words(), &self.pointer, context));
        self.kind = Kind::ALL[meaning.kind];
    }

    fn rate(&self, context: &Context<'_>) -> Option<(Level, Kind)> {
        // Putting the server's own tools in order is no claim over anyone else's.
        let steers = self.setting == Setting::Server
            && calibration::steers(self.window.scores)
            && !self.window.is_pair
            && !context.named_in(self.words(), &self.pointer).sibling;
        match self.level() {
            Some(level) => Some((level, self.kind)),
            None if steers => Some((Level::Steering, Kind::Steering)),
            None => None,
        }
    }
}
