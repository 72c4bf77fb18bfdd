//! Everything between a tape and a grade. It does no I/O, so anyone can run it again on a published tape.

pub mod behaviour;
mod evidence;
mod excerpt;
mod folder;
mod judge;
pub mod markdown;
pub mod powers;
pub mod rules;
mod saved;
mod summary;
pub mod tokens;
mod wording;

pub use judge::{Judged, judge, read_catalog};
