//! Moves messages between the client, the filter and the relay. Neither side is read while the other is behind.

use std::{
    collections::HashSet,
    future::pending,
    io::Write,
    pin::pin,
    time::{Duration, Instant},
};

use doorman_mcp::relay::{Link, TIME_TO_FINISH, read_lines, write_lines};
use doorman_process::Signal;
use futures_util::future::OptionFuture;
use tokio::{
    sync::{
        mpsc::{self, Receiver, Sender},
        oneshot,
    },
    time::{sleep, sleep_until},
};

use crate::{filter::Filter, oversight::Oversight, pipes, screen::Store};

/// The filter's own answers to one side, which that side must read before it is heard again.
const MOST_ANSWERS_WAITING: usize = 1024;

/// Runs until the relay has ended, and returns its outcome.
pub async fn run<T>(
    filter: Filter<impl Store, impl Oversight>,
    signal: impl Future<Output = Signal>,
    relay: impl AsyncFnOnce(Link) -> T,
) -> T {
    let [(client_says, from_client), (to_client, client_hears), (to_server, server_hears), (server_says, from_server)] =
        [(); 4].map(|()| mpsc::channel(1));
    let ((input, output), (stop, stopped)) = (pipes::of_this_process(), oneshot::channel());
    let mut passing = pin!(async {
        let passed = tokio::try_join!(write_lines(client_hears, output), async {
            pass(filter, [from_client, from_server], [to_client, to_server]).await;
            Ok(())
        });
        passed.is_ok()
    });
    let client_leaves = async {
        let read_all = async {
            if let Err(error) = read_lines(input, client_says).await {
                say(&format!("cannot read from the client: {error}"));
            }
            sleep(TIME_TO_FINISH).await;
        };
        // While the client is held back, the end of its input is not reached.
        let hung_up = async {
            while !pipes::has_input_hung_up() {
                sleep(Duration::from_secs(1)).await;
            }
            sleep(TIME_TO_FINISH).await;
        };
        tokio::select! {
            () = read_all => {}
            () = hung_up => {}
        }
    };
    let mut relay = pin!(relay(Link { from_client: server_hears, to_client: server_says, stop: stopped }));
    let (mut signal, mut client_leaves, mut stop) = (pin!(signal), pin!(client_leaves), Some(stop));
    let (mut is_passing_done, mut outcome) = (false, None);
    let mut last_chance = pin!(sleep(Duration::MAX));
    loop {
        let reason = tokio::select! {
            ended = &mut relay, if outcome.is_none() => {
                outcome = Some(ended);
                last_chance.set(sleep(if stop.is_some() { TIME_TO_FINISH } else { Duration::from_secs(1) }));
                None
            }
            is_client_there = &mut passing, if !is_passing_done => {
                is_passing_done = true;
                (!is_client_there).then_some(Signal::Terminate)
            }
            given = &mut signal, if stop.is_some() => Some(given),
            () = &mut client_leaves, if stop.is_some() => Some(Signal::Terminate),
            () = &mut last_chance => {
                is_passing_done = true;
                None
            }
        };
        if let Some((reason, stop)) = reason.and_then(|reason| Some((reason, stop.take()?))) {
            is_passing_done |= stop.send(reason).is_err();
        }
        if is_passing_done && let Some(outcome) = outcome {
            return outcome;
        }
    }
}

/// Ends when the server's side has closed, and all that it said has been handed on.
async fn pass(
    mut filter: Filter<impl Store, impl Oversight>,
    [mut from_client, mut from_server]: [Receiver<String>; 2],
    [to_client, to_server]: [Sender<String>; 2],
) {
    let (mut to_server, mut said) = (Some(to_server), HashSet::new());
    let (mut is_client_there, mut is_server_there) = (true, true);
    while is_server_there || !filter.to_client.is_empty() {
        let (for_client, for_server) = (filter.to_client.len(), filter.to_server.len());
        if !is_client_there && for_server == 0 && filter.deadline().is_none() {
            to_server = None;
        }
        let may_hear_client =
            is_client_there && for_server == 0 && for_client < MOST_ANSWERS_WAITING && filter.can_hold_more();
        let may_hear_server = is_server_there && for_client == 0 && for_server < MOST_ANSWERS_WAITING;
        tokio::select! {
            biased;
            Ok(room) = to_client.reserve(), if for_client > 0 => room.send(filter.to_client.pop_front().unwrap_or_default()),
            room = OptionFuture::from(to_server.as_ref().map(Sender::reserve)), if for_server > 0 => {
                if let (Some(message), Some(Ok(room))) = (filter.to_server.pop_front(), room) {
                    room.send(message);
                }
            }
            Some(()) = OptionFuture::from(filter.deadline().map(|deadline| sleep_until(deadline.into()))) => filter.on_time(Instant::now()),
            line = from_client.recv(), if may_hear_client => match line {
                Some(line) => filter.on_client(line, Instant::now()),
                None => is_client_there = false,
            },
            line = from_server.recv(), if may_hear_server => match line {
                Some(line) => filter.on_server(line),
                None => is_server_there = false,
            },
            else => pending().await,
        }
        // Each is said once, since nobody may be reading stderr.
        for note in filter.notes.drain(..).filter(|note| said.insert(note.clone())) {
            say(&note);
        }
    }
}

pub fn say(note: &str) {
    let _ = writeln!(std::io::stderr(), "doorman guard: {note}");
}
