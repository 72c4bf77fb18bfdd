//! Reads the four lists, page by page.

use std::collections::HashSet;

use doorman_mcp::{
    Fault, member,
    session::{Connection, Lifecycle},
};
use doorman_tape::{
    Step,
    protocol::{List, promises_more},
    sha256_hex,
};
use serde_json::{Value, json, value::RawValue};

use super::{Client, recorder::Recorder};

const MAX_PAGES: usize = 1000;

/// One pass over the lists.
pub struct Listing<'a> {
    pub connection: &'a Connection,
    pub lifecycle: &'a Lifecycle,
    pub step: Step,
    pub time_limit: std::time::Duration,
}

impl Client {
    pub(super) async fn read_lists(&mut self) -> Result<(), Fault> {
        let short_timeout = self.short_timeout();
        let connection = self.connection.as_ref().ok_or(Fault::Closed)?;
        let mut listing =
            Listing { connection, lifecycle: &self.lifecycle, step: Step::List, time_limit: self.time_limit };
        let (declared, undeclared): (Vec<_>, Vec<_>) = List::ALL.into_iter().partition(|&list| self.declares(list));
        for list in declared {
            listing.read(list, &mut self.recorder, &mut self.pages).await?;
        }
        // Some clients list what was not declared, so it is read too. But a server need not answer at all.
        for list in undeclared {
            listing.time_limit = if list == List::Tools { self.time_limit } else { short_timeout };
            let known_pages = self.pages.len();
            match listing.read(list, &mut self.recorder, &mut self.pages).await {
                Err(Fault::Timeout(_) | Fault::Exited | Fault::Closed) if self.pages.len() == known_pages => break,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    pub(super) fn declares(&self, list: List) -> bool {
        self.capabilities.iter().any(|name| name == list.capability())
    }
}

impl Listing<'_> {
    /// `recorded` holds a hash of each page on the tape, so that a second pass adds only what differs.
    pub async fn read(
        &self,
        list: List,
        recorder: &mut Recorder,
        recorded: &mut HashSet<(List, String)>,
    ) -> Result<(), Fault> {
        let (mut cursor, mut cursors, mut pages) = (None::<Value>, HashSet::new(), HashSet::new());
        for _ in 0..MAX_PAGES {
            let params = cursor.as_ref().map_or_else(|| json!({}), |cursor| json!({"cursor": cursor}));
            let request = self.connection.request(self.lifecycle, list.method(), params);
            let outcome = self.connection.exchange(&request, self.time_limit).await;
            let result = outcome.as_ref().ok().and_then(|reply| reply.result());
            let items = result.as_ref().and_then(|result| result.get(list.key())).map(|items| items.get());
            let next = result.as_ref().and_then(|result| member::<&RawValue>(result, "nextCursor"));
            let next = next
                .filter(|next| !next.get().starts_with(['[', '{']))
                .and_then(|next| serde_json::from_str::<Value>(next.get()).ok());
            let next = next.filter(|next| next.is_string() || next.is_number());
            let hash = items.map(sha256_hex);
            let is_repeat = hash.as_ref().is_some_and(|hash| !pages.insert(hash.clone())) && items != Some("[]");

            // An empty string is a valid cursor, and also how some servers say "no more".
            if cursor.as_ref().is_some_and(|cursor| cursor == "")
                && (is_repeat || items.is_none_or(|items| items == "[]"))
                && !next.as_ref().is_some_and(promises_more)
            {
                recorder.brief(Step::EmptyCursor, Some(list), &request, &outcome);
                return Ok(());
            }
            let is_on_tape = hash.is_some_and(|hash| !recorded.insert((list, hash)));
            if is_on_tape && self.step == Step::SecondList {
                recorder.repeat(list, &request, &outcome)?;
            } else {
                recorder.whole(self.step, Some(list), &request, &outcome)?;
            }
            let breaks_off = cursor.is_some() && items.is_none() && self.step == Step::SecondList;
            match (outcome?.status, next) {
                _ if breaks_off => return Err(Fault::BreaksOff(list.method())),
                (Some(401), _) if list == List::Tools => return Err(Fault::Login(401)),
                (_, None) => return Ok(()),
                (_, Some(next)) if is_repeat || (promises_more(&next) && !cursors.insert(next.clone())) => {
                    return Err(Fault::CursorLoop(list.method()));
                }
                (_, next) => cursor = next,
            }
        }
        Err(Fault::TooManyPages(list.method(), MAX_PAGES))
    }
}
