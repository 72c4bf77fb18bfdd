//! This machine and project: what is configured, whether the gate works, and installing it.

pub mod configured;
pub mod edits;
pub mod installing;
pub mod posture;
mod program;
pub mod waivers;
pub mod wiring;
