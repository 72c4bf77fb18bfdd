pub mod diff;
pub mod explain;
pub mod report;
pub mod verify;
