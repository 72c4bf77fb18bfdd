//! What any Rust program pays to start, for the hook to be measured against.

fn main() {}
