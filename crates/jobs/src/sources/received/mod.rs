//! The inbox of all that comes over a connection.
//!
//! An input is first stored in the state folder, by `remote` or by the job's listener. Its run reads only
//! that copy, so it does not matter to the run what becomes of the connection.

mod listing;
mod mailbox;
mod remote;
mod unread;

use std::fs;
use std::rc::Rc;

use recordmill_settings::INBOX_CONNECTION;
use recordmill_transports::remote::is_remote;

use super::contract::{ClaimedItem, KnownBy};
use super::inboxes::{Inbox, Subfolder};
use crate::adapters::Item;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::journal::{CONNECTION_KEY, Received, ReceivedKind, ReceivedState};
use crate::listener::Listener;
use crate::run_state::RunKind;
pub use mailbox::Mailbox;
use remote::RemoteInbox;

const ID_PREFIX: &str = "received ";

pub(super) struct ReceivedInbox {
    context: Rc<JobContext>,
    remotes: Vec<RemoteInbox>,
    /// The remote inbox that is asked first for the next file.
    turn: usize,
    listener: Option<Listener>,
    /// The stored requests up to this id have been given.
    latest_id: u64,
}

impl ReceivedInbox {
    /// Returns `None` if the job has no remote inbox, no listener and no stored input.
    pub fn new(context: &Rc<JobContext>) -> JobResult<Option<Self>> {
        let mut remotes = Vec::new();
        for (name, connection) in context.settings().all_connections() {
            if connection.inbox.as_ref().is_some_and(|inbox| is_remote(&inbox.text)) {
                remotes.push(RemoteInbox::new(context, name, &connection)?);
            }
        }
        let listener = Listener::plan(context.settings())?;
        if remotes.is_empty() && listener.is_none() && context.journal.count_stored_inputs()? == 0 {
            return Ok(None);
        }
        context.journal.make_received_folder()?;
        Ok(Some(Self { context: context.clone(), remotes, turn: 0, listener, latest_id: 0 }))
    }

    fn item(&self, received: Received) -> ClaimedItem {
        let Received { id, connection, kind, key, name, mut metadata, .. } = received;
        let place = format!("{connection}:{name}");
        if connection != INBOX_CONNECTION {
            metadata.insert(CONNECTION_KEY.into(), connection);
        }
        let mut item = Item::new(name, self.context.journal.received_path(id));
        item.id = Some(format!("{ID_PREFIX}{id}"));
        item.metadata = metadata;
        // A client that gives each request a key may mean two equal bodies as two inputs.
        let has_own_key = kind == ReceivedKind::Http && key.is_some();
        let known_by = if has_own_key { KnownBy::Id } else { KnownBy::Content };
        ClaimedItem { known_by, ..ClaimedItem::new(item, RunKind::Inbox, place) }
    }

    fn next_request(&mut self) -> JobResult<Option<Received>> {
        while let Some(received) = self.context.journal.stored_inputs(self.latest_id, 1)?.pop() {
            self.latest_id = received.id;
            if received.kind != ReceivedKind::Remote {
                return Ok(Some(received));
            }
        }
        Ok(None)
    }
}

impl Inbox for ReceivedInbox {
    fn left_items(&mut self) -> JobResult<Vec<ClaimedItem>> {
        let journal = &self.context.journal;
        let mut items = Vec::new();
        for received in journal.stored_inputs(0, u32::MAX)? {
            self.latest_id = received.id;
            // A power failure can undo the note that its run has ended, and yet not the removal after that.
            if journal.received_path(received.id).exists() {
                items.push(self.item(received));
            } else {
                journal.set_received_state(received.id, ReceivedState::Done)?;
            }
        }
        Ok(items)
    }

    fn claim_next(&mut self) -> JobResult<Option<ClaimedItem>> {
        // Requests and the remote inboxes take turns.
        for _ in 0..=self.remotes.len() {
            let turn = self.turn;
            self.turn = (turn + 1) % (self.remotes.len() + 1);
            let received = match self.remotes.get_mut(turn) {
                Some(remote) => remote.fetch_next()?,
                None => self.next_request()?,
            };
            if let Some(received) = received {
                return Ok(Some(self.item(received)));
            }
        }
        Ok(None)
    }

    fn start(&mut self) -> JobResult<()> {
        match &mut self.listener {
            Some(listener) if !self.context.once => listener.start(&self.context),
            _ => Ok(()),
        }
    }

    fn expects_more(&self) -> bool {
        self.remotes.iter().any(RemoteInbox::expects_more)
    }

    fn move_to(&mut self, claimed: &ClaimedItem, subfolder: Subfolder) -> JobResult<()> {
        let journal = &self.context.journal;
        let id = claimed.item.id.as_deref().and_then(|id| id.strip_prefix(ID_PREFIX)?.parse().ok());
        let id = id.unwrap_or_default();
        let state =
            if subfolder == Subfolder::Done { ReceivedState::Done } else { ReceivedState::Failed };
        journal.unsynced_transaction(|| journal.set_received_state(id, state))?;
        fs::remove_file(&claimed.item.path)?;
        self.remotes.iter_mut().try_for_each(|remote| remote.release(id, subfolder))
    }

    /// Does nothing: the input stays in the state folder, where the next start finds it.
    fn give_back(&mut self, _: &ClaimedItem) -> JobResult<()> {
        Ok(())
    }

    fn failures(&self) -> u64 {
        self.remotes.iter().map(|remote| remote.failures).sum()
    }
}
