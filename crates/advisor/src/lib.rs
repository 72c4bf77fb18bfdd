//! What a project needs, what has changed in the feed, and whether a candidate is worth letting in.

pub mod categories;
pub mod digest;
pub mod directories;
pub mod feed;
mod installed;
pub mod needs;
pub mod sweep;
pub mod syncing;
pub mod vetting;
pub mod watching;

/// Told what is going on.
pub trait Observer {
    fn during<T>(&self, step: &str, work: impl Future<Output = T>) -> impl Future<Output = T>;
    fn say(&self, news: &str);
}
