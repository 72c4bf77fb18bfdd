//! The stage that stays outside, and ends the command when it passes a limit or nobody waits for it any more.
//!
//! An ordinary user may have no control group to set limits in, and root is exempt from the limit on processes. So the
//! use is measured many times a second.

use std::{
    process::Command,
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{self, Pid, Signal, WaitOptions};

use super::{
    Confinement, ENTER, Excess, Limits, THIS_PROGRAM,
    usage::{self, Family},
};

const TICK: Duration = Duration::from_millis(20);
/// Measuring folders takes at most about one part in this many of a core.
const FOLDER_SHARE: u32 = 10;
/// How often what a command leaves behind is killed one by one, before the whole group is. On a busy machine a process
/// of the lowest priority takes long to die.
const SWEEPS: usize = 200;

enum Event {
    Exited(i32),
    DiskIsFull,
}

/// `words` are the plan and the command. Returns the command's exit code.
pub fn watch(confinement: &Confinement, words: &[String]) -> anyhow::Result<i32> {
    let (own_id, parent, started) = (process::getpid(), process::getppid(), Instant::now());
    anyhow::ensure!(process::getpgrp() == own_id, "a confined command needs a process group of its own");
    anyhow::ensure!(Family::can_be_listed(), "this kernel does not list a process's children in /proc");
    // Orphans then stay in sight.
    process::set_child_subreaper(Some(own_id))?;
    let (sender, events) = mpsc::channel();
    let disk = usage::Disk::now(confinement.writable.clone())?;
    let child = Pid::from_child(&Command::new(THIS_PROGRAM).arg(ENTER).args(words).spawn()?);
    let (limits, also_sender) = (confinement.limits, sender.clone());
    thread::spawn(move || reap(child, &sender));
    thread::spawn(move || watch_disk(&disk, limits.disk_bytes, &also_sender));
    let excess = loop {
        match events.recv_timeout(TICK) {
            Ok(Event::Exited(code)) if sweep(limits.tasks) => return Ok(code),
            Ok(Event::Exited(_)) => break Excess::Tasks,
            Ok(Event::DiskIsFull) => break Excess::Disk,
            Err(RecvTimeoutError::Timeout) if process::getppid() == parent && started.elapsed() < limits.time => {}
            Err(_) => break Excess::Time,
        }
        if let Some(excess) = excess_of(&Family::of(own_id, limits.tasks), &limits) {
            break excess;
        }
    };
    // A full pipe must not hold up the end.
    let saying = thread::spawn(move || eprintln!("\n{excess}"));
    let deadline = Instant::now() + TICK;
    while !saying.is_finished() && Instant::now() < deadline {
        thread::yield_now();
    }
    // No fork can outrun a signal to the group. Under bubblewrap the rest die with their namespace.
    process::kill_current_process_group(Signal::KILL)?;
    Ok(crate::NOT_STARTED)
}

fn excess_of(family: &Family, limits: &Limits) -> Option<Excess> {
    [
        (family.tasks > limits.tasks, Excess::Tasks),
        (family.memory_bytes > limits.memory_bytes, Excess::Memory),
        (family.written_bytes > 2 * limits.disk_bytes, Excess::Disk),
    ]
    .into_iter()
    .find_map(|(is_over, excess)| is_over.then_some(excess))
}

fn reap(child: Pid, events: &Sender<Event>) {
    while let Ok(Some((id, status))) = process::wait(WaitOptions::empty()) {
        if id == child {
            let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
            let _ = events.send(Event::Exited(code.unwrap_or(crate::NOT_STARTED)));
        }
    }
}

fn watch_disk(disk: &usage::Disk, limit: u64, events: &Sender<Event>) {
    let mut pause = TICK;
    loop {
        thread::sleep(pause);
        let started = Instant::now();
        if disk.has_grown_by(limit) {
            let _ = events.send(Event::DiskIsFull);
            return;
        }
        pause = TICK.max(started.elapsed() * FOLDER_SHARE);
    }
}

/// Ends what the command left behind. False if something is still there, or it is multiplying.
fn sweep(most_tasks: u64) -> bool {
    for _ in 0..SWEEPS {
        let left = usage::children(process::getpid());
        if left.is_empty() {
            return true;
        }
        if Family::of(process::getpid(), most_tasks).tasks > most_tasks {
            break;
        }
        for id in left {
            let _ = process::kill_process(id, Signal::KILL);
        }
        thread::sleep(TICK / 4);
    }
    false
}
