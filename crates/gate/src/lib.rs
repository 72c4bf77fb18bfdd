//! Which servers are trusted, and whether a call may go ahead. All of it is offline.

mod approvals;
pub mod callee;
mod concern;
mod decision;
mod entry;
mod lists;
pub mod naming;
mod registry;
mod subject;
mod terms;
mod tools;
mod wording;

pub use self::{
    approvals::Approval,
    decision::{Decision, Ruling},
    entry::{Audit, Binding, Effect, Entry, Grounds},
    lists::{List, Trust},
    registry::Registry,
    subject::{Subject, tool_prefix},
    terms::{Terms, loosely},
    tools::{Cause, ToolRules},
    wording::{allow_command, explain_block, name_argument},
};
