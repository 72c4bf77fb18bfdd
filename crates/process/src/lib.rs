//! Starts processes, bounds what they print and see, and ends everything that they started.

mod capture;
mod command;
pub mod confine;
mod descendants;
mod execution;
mod exit;
pub mod sandbox;
mod signals;
mod tree;

pub use self::{
    command::{Command, process_of},
    confine::{Excess, Limits},
    execution::{Execution, NOT_STARTED, execute, exit_code_of},
    exit::{Exit, Refusal},
    signals::{Signal, stop_requested},
    tree::{Tree, WATCHER, watch_over},
};
