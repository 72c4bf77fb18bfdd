//! What an audit records: MCP's constants, the tape, the catalog and its fingerprint. It does no I/O, and builds for wasm.

pub mod catalog;
pub mod diff;
mod failure;
pub mod fingerprint;
pub mod json;
pub mod json_rpc;
pub mod protocol;
mod provenance;
pub mod schema;
mod tape;
mod waiver;
pub mod wording;

pub use self::{failure::Failure, provenance::*, tape::*, waiver::Waiver};
