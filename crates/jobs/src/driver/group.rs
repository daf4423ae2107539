//! Runs small inputs in groups that commit as one, since a commit costs more than reading them.
//!
//! Each input is still a run of its own. If one of them fails, the whole group is undone, and its
//! inputs run one by one.

use std::collections::HashSet;
use std::mem;
use std::rc::Rc;

use super::Driver;
use super::attempt::Grouping;
use super::identify::Identification;
use super::input::Flow;
use crate::adapters::Outcome;
use crate::disk::FileStamp;
use crate::error::JobResult;
use crate::journal::Run;
use crate::runner::{Runner, finish_group};
use crate::screening::{MessageCursor, Screening};
use crate::sources::{ClaimedItem, ItemSource};

/// A group's size begins at this, and doubles with each group that succeeds.
const MIN_GROUP_INPUTS: usize = 4;
const MAX_GROUP_INPUTS: usize = 256;
/// Inputs of this size, alone or together, are worth a commit.
const MAX_GROUP_BYTES: u64 = 4 << 20;

pub(super) struct InputGroup {
    inputs: Vec<(ClaimedItem, Run)>,
    bytes: u64,
    max_inputs: usize,
}

impl Default for InputGroup {
    fn default() -> Self {
        Self { inputs: Vec::new(), bytes: 0, max_inputs: MIN_GROUP_INPUTS }
    }
}

impl InputGroup {
    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }
}

/// The messages of a group's inputs so far, which the journal does not know yet.
#[derive(Default)]
struct GroupMessages {
    keys: HashSet<u128>,
    fingerprints: HashSet<u128>,
    has_rejects: bool,
}

impl GroupMessages {
    /// Adds an input's messages, and returns whether it may join the group. It may not if its
    /// screening would differ once the inputs before it have committed.
    fn admit(&mut self, screening: &Rc<Screening>) -> JobResult<bool> {
        let mut own = Vec::new();
        let mut cursor = MessageCursor::new(screening);
        while let Some(message) = cursor.next()? {
            let Some(identity) = message.identity else { continue };
            let learns_of_key =
                self.keys.contains(&identity.key) && (message.is_new_key || self.has_rejects);
            if learns_of_key || self.fingerprints.contains(&identity.fingerprint) {
                return Ok(false);
            }
            own.push(identity);
        }
        self.keys.extend(own.iter().map(|identity| identity.key));
        self.fingerprints.extend(own.iter().map(|identity| identity.fingerprint));
        Ok(true)
    }
}

impl Driver {
    /// Adds an input to the group, or else runs the group and then the input.
    pub(super) fn take_input(
        &self,
        claimed: ClaimedItem,
        group: &mut InputGroup,
        source: &mut dyn ItemSource,
    ) -> JobResult<Flow> {
        let content_hash = self.content_hash(&claimed.item.path);
        // The journal does not know the group's inputs yet, so it could not tell that this one
        // repeats any.
        let repeats_input = group.inputs.iter().any(|(_, run)| {
            run.path == claimed.place
                || content_hash.as_ref().is_ok_and(|hash| *hash == run.content_hash)
        });
        if repeats_input && self.run_group(group, source)? == Flow::End {
            return self.leave_unread(&claimed, source);
        }

        let len = FileStamp::of(&claimed.item.path).map_or(u64::MAX, |stamp| stamp.len);
        match self.identify(&claimed, content_hash, source)? {
            Identification::Run(run)
                if !run.is_in_journal() && len < MAX_GROUP_BYTES && self.can_group =>
            {
                group.inputs.push((claimed, run));
                group.bytes += len;
                let is_full =
                    group.inputs.len() >= group.max_inputs || group.bytes >= MAX_GROUP_BYTES;
                if is_full || !source.can_hold_many() {
                    self.run_group(group, source)
                } else {
                    Ok(Flow::GoOn)
                }
            }
            identification => match self.run_group(group, source)? {
                Flow::GoOn => self.process_input(&claimed, identification, source),
                Flow::End => self.leave_unread(&claimed, source),
            },
        }
    }

    pub(super) fn run_group(
        &self,
        group: &mut InputGroup,
        source: &mut dyn ItemSource,
    ) -> JobResult<Flow> {
        let context = &self.context;
        let mut inputs = mem::take(&mut group.inputs);
        group.bytes = 0;
        let mut is_done = false;
        if inputs.len() > 1 && !context.is_stopped() {
            context.journal.unsynced_transaction(|| {
                inputs.iter_mut().try_for_each(|(_, run)| self.start_input_run(run, source))
            })?;
            is_done = self.commit_as_one(&inputs)?;
            group.max_inputs =
                if is_done { MAX_GROUP_INPUTS.min(2 * group.max_inputs) } else { MIN_GROUP_INPUTS };
        }

        let mut flow = Flow::GoOn;
        for (claimed, run) in inputs {
            if is_done {
                let outcome = self.advise(&run, &claimed.item.path)?.outcome;
                self.end_input(&claimed, &run, outcome, source)?;
                continue;
            }
            let run = self.take_out_of_group(run)?;
            if flow == Flow::End || context.is_stopped() {
                self.end_input(&claimed, &run, Outcome::Stopped, source)?;
            } else {
                flow = self.process_input(&claimed, Identification::Run(run), source)?;
            }
        }
        Ok(flow)
    }

    /// Returns whether all inputs are done. If not, none is.
    fn commit_as_one(&self, inputs: &[(ClaimedItem, Run)]) -> JobResult<bool> {
        let mut attempts = Vec::new();
        for (claimed, run) in inputs {
            let attempt = self.begin_attempt(run.clone(), &claimed.item.path, None)?;
            if attempt.screening.duplicates.count + attempt.screening.held.count > 0 {
                return Ok(false);
            }
            attempts.push(attempt);
        }
        if self.is_routed() {
            let start_all =
                || attempts.iter_mut().try_for_each(|attempt| self.start_route_runs(attempt));
            self.context.journal.unsynced_transaction(start_all)?;
        }

        let mut runners = Vec::new();
        let mut earlier = GroupMessages::default();
        let mut is_ready = true;
        for mut attempt in attempts {
            if !earlier.admit(&attempt.screening)? {
                is_ready = false;
                break;
            }
            let begun = runners.len();
            self.prepare_commit(&mut attempt, Grouping::InGroup, &mut || Ok(()), &mut runners)?;
            let added = &runners[begun..];
            if !added.iter().all(Runner::is_ready) {
                is_ready = false;
                break;
            }
            earlier.has_rejects |= added.iter().any(Runner::has_rejects);
        }
        let Some(end) = finish_group(&self.context, &mut runners, is_ready)? else {
            runners.iter().try_for_each(|runner| self.context.journal.stop_run(runner.run.id))?;
            return Ok(false);
        };
        self.summary.borrow_mut().rejected += end.rejected;
        Ok(true)
    }

    /// Notes that a run of a group is not going on, and gives it as the journal has it now.
    fn take_out_of_group(&self, run: Run) -> JobResult<Run> {
        let journal = &self.context.journal;
        if !run.is_in_journal() {
            return Ok(run);
        }
        journal.stop_run(run.id)?;
        Ok(journal.run_by_id(run.id)?.unwrap_or(run))
    }
}
