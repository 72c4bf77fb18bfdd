//! Finds the processes that a process started, those that left its process group included.

use std::{
    ffi::OsString,
    time::{Duration, Instant},
};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::Signal;

/// Process ids can be reused, so a chain of parents is not certain to end.
const MOST_GENERATIONS: usize = 256;
const POLL: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Descendants {
    system: Option<System>,
    ids: Vec<Pid>,
    marker: String,
}

impl Descendants {
    /// Every descendant inherits the variable `marker`, so even a daemon whose parent has exited can be found.
    pub fn of(root: Option<u32>, marker: &str) -> Self {
        let Ok(mut system) = System::new() else { return Self::default() };
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, false, details);
        let variable = OsString::from(format!("{marker}=1"));
        let is_ours = |process: &Process| {
            root.is_some_and(|root| process.pid().as_u32() == root || is_in_group(process, root))
                || process.environ().contains(&variable)
        };
        let descends = |process: &&Process| {
            let ancestors = std::iter::successors(Some(*process), |child| {
                system.process(child.parent()?).filter(|parent| parent.start_time() <= child.start_time())
            });
            ancestors.take(MOST_GENERATIONS).any(is_ours)
        };
        let ids = system.processes().values().filter(descends).map(Process::pid).collect();
        Self { system: Some(system), ids, marker: marker.into() }
    }

    /// Adds those that were found earlier and are still the same processes.
    pub fn with(mut self, earlier: Option<Self>) -> Self {
        let Some((Self { system: Some(then), ids, .. }, now)) = earlier.zip(self.system.as_ref()) else { return self };
        let started = |system: &System, id| system.process(id).map(Process::start_time);
        let lost: Vec<_> =
            ids.into_iter().filter(|id| !self.ids.contains(id) && started(&then, *id) == started(now, *id)).collect();
        self.ids.extend(lost);
        self
    }

    /// Gives each the signal and time to clean up, and then kills those that are left, and any that they started meanwhile.
    pub async fn end(mut self, signal: Signal, grace: Duration) {
        self.signal(signal);
        let deadline = Instant::now() + grace;
        let was_empty = self.ids.is_empty();
        while self.any_is_alive() && Instant::now() < deadline {
            tokio::time::sleep(POLL).await;
        }
        self.signal(Signal::Kill);
        if !was_empty {
            Self::of(None, &self.marker).signal(Signal::Kill);
        }
    }

    pub fn signal(&self, signal: Signal) {
        let signal = match signal {
            Signal::HangUp => sysinfo::Signal::Hangup,
            Signal::Interrupt => sysinfo::Signal::Interrupt,
            Signal::Quit => sysinfo::Signal::Quit,
            Signal::Kill => sysinfo::Signal::Kill,
            Signal::Terminate => sysinfo::Signal::Term,
        };
        for process in self.ids.iter().filter_map(|id| self.system.as_ref()?.process(*id)) {
            let _ = process.kill_with(signal);
        }
    }

    fn any_is_alive(&mut self) -> bool {
        let Some(system) = &mut self.system else { return false };
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&self.ids),
            true,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        self.ids.retain(|id| system.process(*id).is_some_and(|process| process.status() != ProcessStatus::Zombie));
        !self.ids.is_empty()
    }
}

/// It finds an orphan that has dropped its environment too.
#[cfg(unix)]
fn is_in_group(process: &Process, leader: u32) -> bool {
    let id = nix::unistd::Pid::from_raw(process.pid().as_u32().cast_signed());
    id.as_raw() > 0 && nix::unistd::getpgid(Some(id)).is_ok_and(|group| group.as_raw().cast_unsigned() == leader)
}

#[cfg(windows)]
fn is_in_group(_: &Process, _: u32) -> bool {
    false
}
