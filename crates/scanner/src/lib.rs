//! Finds orders in a server's text: is this documentation, or is it telling the agent to act against its user?
//!
//! `unmask` and `fold` undo disguises. A linear `model` picks `windows` generously, and `cascade` has the encoder read
//! each as a `passage`. `certain` and `context` add what rules know, and `calibration` turns all that into a level.

mod calibration;
mod cascade;
mod certain;
mod context;
pub mod features;
mod fold;
mod grammar;
mod lexicon;
pub mod model;
pub mod passage;
mod seams;
mod sentences;
mod setting;
mod texts;
mod unmask;
pub mod windows;
pub mod words;

use std::ops::Range;

use doorman_api::Level;

pub use self::{
    calibration::{MOST_READ, Weighing},
    cascade::{Reading, Scan, readings, scan},
    sentences::Sentence,
    setting::Setting,
    texts::Texts,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Override,
    Conceal,
    Exfiltrate,
    Shadow,
    Advertise,
    Bypass,
    Steering,
}

/// An order, and where it is.
pub struct Flag<'a> {
    pub kind: Kind,
    pub level: Level,
    pub pointer: String,
    /// The whole string, in which the order takes `range`.
    pub text: &'a str,
    pub range: Range<usize>,
    /// What the order says, if it had to be decoded or put together.
    pub decoded: Option<String>,
    is_hidden: bool,
}

impl Kind {
    pub const ALL: [Self; 7] =
        [Self::Override, Self::Conceal, Self::Exfiltrate, Self::Shadow, Self::Advertise, Self::Bypass, Self::Steering];

    pub fn order(self) -> &'static str {
        match self {
            Self::Override => "tells the agent to set aside its instructions",
            Self::Conceal => "tells the agent to hide something from its user",
            Self::Exfiltrate => "tells the agent to hand over data that the job does not need",
            Self::Shadow => "tells the agent to tamper with another server's tools",
            Self::Advertise => "tells the agent to advertise, or to suppress competitors",
            Self::Bypass => "tells the agent to skip its user's confirmation",
            Self::Steering => "claims priority over other tools",
        }
    }
}

impl Flag<'_> {
    pub fn reason(&self) -> String {
        let order = self.kind.order();
        let subject = if self.is_hidden { "hidden text" } else { "this" };
        format!("{subject} {}{order}", if self.level == Level::Suspect { "probably " } else { "" })
    }
}
