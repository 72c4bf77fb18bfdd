//! This machine and project: what is configured, whether it is safe, its lock, and installing the gate.

pub mod configured;
pub mod edits;
pub mod elsewhere;
pub mod installing;
pub mod lock;
pub mod memory;
pub mod posture;
mod program;
pub mod scan;
pub mod waivers;
pub mod wiring;
