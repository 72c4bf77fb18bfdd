//! Collects a tape from a server or a file, and talks to the scorecard service. This is all the I/O of an audit.

pub mod folder;
pub mod handshake;
pub mod output;
pub mod package;
pub mod probes;
pub mod saved;
pub mod service;
pub mod verification;
