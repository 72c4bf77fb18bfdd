//! Views of a report. A server's text is untrusted in all of them.

pub mod changes;
pub mod doctor;
pub mod estimate;
pub mod eval;
pub mod needs;
pub mod sarif;
pub mod scan;
pub mod schema;
mod snippet;
pub mod status;
pub mod terminal;
pub mod trust;
pub mod watch;
