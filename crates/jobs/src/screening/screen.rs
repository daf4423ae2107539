//! Makes the screening of one input.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use recordmill_core::Format;
use recordmill_engine::read::{InputPosition, RecordPlace, find_business_keys};
use recordmill_engine::record::RecordText;
use recordmill_engine::{Input, Severity};
use recordmill_partners::Envelope;
use recordmill_partners::received::ReceivedAck;
use recordmill_partners::routes::{RouteTable, Routing};
use recordmill_partners::scan::{MessageScanner, ScannedMessage};
use recordmill_settings::Duplicates;
use recordmill_store::TextLog;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::identity::{EnvelopeHashes, Identifier};
use super::{Disposition, RejectMatcher, ScreenedMessage, Screening, SetAside, Share, list};
use crate::clock::millis;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::event::EventName;
use crate::journal::{
    Admission, AnswerOrigin, JournalEntry, KeyedMessage, KeyedPlace, MessageIdentity,
    PendingEntries, ReplaySelection, Run, Traffic, max_bookkeeping_memory,
};
use crate::run_state::RunKind;

/// How many interchanges of one input get a warning about their numbers.
const MAX_WARNINGS: u64 = 5;

pub struct Screener {
    pub context: Rc<JobContext>,
    /// The context of each route. A job without routes has its own here.
    pub route_contexts: Vec<Rc<JobContext>>,
    /// Empty in a job without routes.
    pub route_names: Vec<String>,
    pub table: RouteTable,
    pub scanner: MessageScanner,
    /// The type of all inputs, if that is known and they need no scan.
    pub only_format: Option<Format>,
}

impl Screener {
    /// `root` is the run of the input itself, and `rejects` is set in a replay.
    pub fn screen(
        &self,
        run: &Run,
        root: &Run,
        input: Input,
        rejects: Option<&RejectMatcher>,
    ) -> JobResult<Rc<Screening>> {
        let mut pass = ScreeningPass::new(self, run, root, rejects);
        let only_format =
            if root.kind.has_rows() { Some(Format::Database) } else { self.only_format };
        if only_format.is_some() {
            pass.take(&ScannedMessage {
                envelope: &Rc::new(Envelope::of_document(only_format, &input.name)),
                position: InputPosition::default(),
                place: RecordPlace { end: u64::MAX, ..RecordPlace::default() },
                interchange: 0,
                reference: "",
                record: None,
            })?;
            return pass.finish();
        }
        let report = self.scanner.scan(vec![input], |message| pass.take(message))?;
        let last = report.diagnostics.iter().rfind(|found| found.severity == Severity::Error);
        pass.screening.last_error =
            last.map(|last| format!("at line {}: {}", last.line, last.message));
        pass.screening.is_incomplete = report.incomplete;
        pass.finish()
    }
}

/// What holds for the messages of one envelope.
#[derive(Clone)]
struct EnvelopeFacts {
    envelope: Rc<Envelope>,
    routing: Routing,
    hashes: Option<EnvelopeHashes>,
    /// The latest run that has delivered a message under its key.
    earlier_run: Option<u64>,
    may_mend: bool,
    /// Whether an earlier interchange of this input has its key.
    repeats_key: bool,
}

/// Where a message has been delivered before.
#[derive(Clone, Copy)]
enum Precedent {
    None,
    /// From this very place, by this run of the same input.
    Own(u64),
    /// From the input of this run.
    Other(u64),
}

struct ScreeningPass<'a> {
    screener: &'a Screener,
    run: &'a Run,
    connection: &'a str,
    rejects: Option<&'a RejectMatcher>,
    screening: Screening,
    identifier: Identifier,
    facts: Option<EnvelopeFacts>,
    /// Interchange keys that the journal is known to lack.
    unknown_keys: Range<u128>,
    /// Deliveries before this time do not count.
    since: u64,
    keys: Option<PendingEntries>,
    /// The latest interchange that has had a warning about its number.
    warned_interchange: u64,
    warnings: u64,
}

impl<'a> ScreeningPass<'a> {
    fn new(
        screener: &'a Screener,
        run: &'a Run,
        root: &'a Run,
        rejects: Option<&'a RejectMatcher>,
    ) -> Self {
        let context = &screener.context;
        let space = context.swap_space();
        let screening = Screening {
            list: TextLog::new(space).with_max_memory(max_bookkeeping_memory(space)),
            root: root.id,
            shares: vec![Share::default(); screener.route_contexts.len()],
            messages: 0,
            files: 0,
            duplicates: SetAside::default(),
            held: SetAside::default(),
            strangers: 0,
            has_delivered: false,
            resends: HashSet::new(),
            last_error: None,
            is_incomplete: false,
            traffic: Traffic::default(),
        };
        Self {
            screener,
            run,
            connection: root.connection(),
            rejects,
            screening,
            identifier: Identifier::default(),
            facts: None,
            unknown_keys: 0..0,
            since: context.now().saturating_sub(millis(context.look_back())),
            keys: None,
            warned_interchange: 0,
            warnings: 0,
        }
    }

    fn take(&mut self, scanned: &ScannedMessage<'_>) -> JobResult<()> {
        let known =
            self.facts.clone().filter(|facts| Rc::ptr_eq(&facts.envelope, scanned.envelope));
        let has_new_envelope = known.is_none();
        let facts = match known {
            Some(facts) => facts,
            None => self.look_up_envelope(scanned)?,
        };
        let (identity, precedent) = self.identify(scanned, &facts)?;
        let disposition = if self.is_mended(scanned, identity)? {
            Disposition::Unwanted
        } else {
            self.choose_disposition(scanned, facts.routing, precedent)
        };
        let message = ScreenedMessage {
            envelope: facts.envelope.clone(),
            file: scanned.position.file,
            place: scanned.place,
            interchange: scanned.interchange,
            route: facts.routing.route,
            disposition,
            identity,
            may_mend: facts.may_mend,
            is_new_key: facts.earlier_run.is_none(),
        };
        self.count(&message, precedent);
        let is_new =
            matches!(precedent, Precedent::None) && message.disposition == Disposition::Deliver;
        // A run that has ended is screened only for its acknowledgement.
        if is_new && !self.run.state.has_ended_well() {
            self.warn_of_old_number(&message, &facts)?;
        }
        if self.run.kind.is_from_source()
            && let Some((record, content)) = scanned.record
        {
            self.note_keys(record, scanned.reference, &message, precedent);
            if self.is_believed_answer(&facts.envelope) {
                self.match_acknowledgements(record, &facts.envelope, content.body)?;
            }
        }
        Ok(list::push(&mut self.screening.list, &message, has_new_envelope)?)
    }

    fn look_up_envelope(&mut self, scanned: &ScannedMessage<'_>) -> JobResult<EnvelopeFacts> {
        let envelope = scanned.envelope;
        let journal = &self.screener.context.journal;
        self.screening.traffic.add_names(envelope);
        let hashes = EnvelopeHashes::of(&journal.job, envelope);
        let routing = self.screener.table.find(envelope, self.connection);
        let mut facts = EnvelopeFacts {
            envelope: envelope.clone(),
            routing,
            hashes,
            earlier_run: None,
            may_mend: false,
            repeats_key: false,
        };
        if let Some(EnvelopeHashes { key, .. }) = hashes {
            let has_key =
                |facts: &&EnvelopeFacts| facts.hashes.is_some_and(|hashes| hashes.key == key);
            if let Some(previous) = self.facts.as_ref().filter(has_key) {
                facts.earlier_run = previous.earlier_run;
                facts.may_mend = previous.may_mend;
            } else if self.is_known(key)? {
                facts.earlier_run = journal.latest_run_of_key(key, self.since)?;
                facts.may_mend = journal.has_rejected_message(key)?;
                if facts.earlier_run.is_some() {
                    journal.index_fingerprints(key)?;
                }
            }
            facts.repeats_key = self.identifier.repeats_key(key, scanned.interchange);
            facts.may_mend |= facts.repeats_key;
        }
        Ok(self.facts.insert(facts).clone())
    }

    /// Whether the journal has this interchange's key. Partners number in ascending order, so one
    /// query finds a range of unknown keys that covers most of those that follow.
    fn is_known(&mut self, key: u128) -> JobResult<bool> {
        if !self.unknown_keys.contains(&key) {
            let next = self.screener.context.journal.next_known_key(key)?;
            self.unknown_keys = key..next.unwrap_or(u128::MAX);
        }
        Ok(self.unknown_keys.is_empty())
    }

    fn identify(
        &mut self,
        scanned: &ScannedMessage<'_>,
        facts: &EnvelopeFacts,
    ) -> JobResult<(Option<MessageIdentity>, Precedent)> {
        let (Some(hashes), Some((_, content))) = (facts.hashes, scanned.record) else {
            return Ok((None, Precedent::None));
        };
        // What a table has refused late is known as delivered, since the other outputs have it.
        if self.run.served_outputs.is_some() {
            return Ok((None, Precedent::None));
        }
        let (identity, has_earlier_copy) =
            self.identifier.identify(hashes, scanned.interchange, scanned.reference, content);
        let mut earlier = None;
        if facts.earlier_run.is_some() {
            earlier =
                self.screener.context.journal.earlier_delivery(identity.fingerprint, self.since)?;
        }
        let root = self.screening.root;
        let precedent = match earlier {
            Some(earlier) if earlier.root == root && earlier.position == scanned.position => {
                Precedent::Own(earlier.reader)
            }
            Some(earlier) if earlier.may_be_partial => Precedent::None,
            Some(earlier) => Precedent::Other(earlier.root),
            // A replay takes only what was rejected, and the earlier copy may have been rejected
            // too.
            None if has_earlier_copy && self.rejects.is_none() => Precedent::Other(root),
            None => Precedent::None,
        };
        Ok((Some(identity), precedent))
    }

    /// Whether a replay meets a message whose mended form is delivered, in a record that has other rejected ones.
    fn is_mended(
        &self,
        scanned: &ScannedMessage<'_>,
        identity: Option<MessageIdentity>,
    ) -> JobResult<bool> {
        let InputPosition { file, byte } = scanned.position;
        let reject = self.rejects.and_then(|rejects| rejects.covering(file, byte));
        match reject.zip(identity) {
            Some((reject, identity))
                if !matches!(self.run.selection, ReplaySelection::Mended { .. }) =>
            {
                self.screener.context.journal.has_only_other_messages(reject.id, &identity)
            }
            _ => Ok(false),
        }
    }

    fn choose_disposition(
        &self,
        scanned: &ScannedMessage<'_>,
        routing: Routing,
        precedent: Precedent,
    ) -> Disposition {
        if !self.is_wanted(scanned, routing, precedent) {
            return Disposition::Unwanted;
        }
        let admission = self.run.admission;
        let holds_tests = match admission {
            Admission::Checked => true,
            // Such a replay has been given its run by number.
            Admission::WithDuplicates => self.run.kind != RunKind::Replay,
            Admission::All | Admission::OnlyDuplicates | Admission::OnlyTests => false,
        };
        let skips_duplicates = matches!(admission, Admission::Checked | Admission::OnlyTests)
            && !self.accepts_duplicates(routing.route);
        match precedent {
            Precedent::Own(reader) => Disposition::DeliveredBy(reader),
            Precedent::Other(_) if skips_duplicates => Disposition::Duplicate,
            _ if self.is_answer_without_output(scanned.envelope, routing) => Disposition::Matched,
            _ if routing.is_held && holds_tests => Disposition::Held,
            _ if routing.route.is_none() => Disposition::Stranger,
            _ => Disposition::Deliver,
        }
    }

    /// Whether the message is an acknowledgement that no output could take.
    fn is_answer_without_output(&self, envelope: &Envelope, routing: Routing) -> bool {
        if !self.is_believed_answer(envelope) {
            return false;
        }
        let Some(route) = routing.route else { return true };
        let tables = &self.screener.route_contexts[route].compiled.rules.tables;
        tables.as_ref().is_some_and(|tables| !tables.has_document(&envelope.message_type))
    }

    fn is_believed_answer(&self, envelope: &Envelope) -> bool {
        envelope.is_acknowledgement() && !self.screener.table.is_impostor(envelope, self.connection)
    }

    fn is_wanted(
        &self,
        scanned: &ScannedMessage<'_>,
        routing: Routing,
        precedent: Precedent,
    ) -> bool {
        let InputPosition { file, byte } = scanned.position;
        match (self.rejects, self.run.admission) {
            // Which of a document's records are wanted shows only when they are read.
            (Some(rejects), _) if scanned.interchange == 0 && !rejects.has_strangers() => {
                routing.route.is_some()
            }
            (Some(rejects), _) => rejects.covering(file, byte).is_some(),
            (None, Admission::OnlyDuplicates) => !matches!(precedent, Precedent::None),
            (None, Admission::OnlyTests) => scanned.envelope.is_test,
            (None, Admission::Checked | Admission::WithDuplicates | Admission::All) => true,
        }
    }

    fn accepts_duplicates(&self, route: Option<usize>) -> bool {
        let accepts =
            |context: &JobContext| context.settings().input.duplicates == Duplicates::Accept;
        accepts(&self.screener.context)
            || route.is_some_and(|route| accepts(&self.screener.route_contexts[route]))
    }

    fn count(&mut self, message: &ScreenedMessage, precedent: Precedent) {
        let screening = &mut self.screening;
        let envelope = &message.envelope;
        screening.messages += 1;
        screening.files = message.file + 1;
        let describe =
            || format!("{envelope}, under the control number {}", envelope.control_number);
        let mut is_wanted = false;
        match (message.disposition, precedent) {
            (Disposition::Deliver, _) => is_wanted = true,
            (Disposition::DeliveredBy(_), _) => {
                is_wanted = true;
                screening.has_delivered = true;
            }
            (Disposition::Duplicate, Precedent::Other(run)) => {
                screening.duplicates.add(|| format!("{}, as in run {run}", describe()));
            }
            (Disposition::Held, _) => screening.held.add(describe),
            (Disposition::Stranger, _) => screening.strangers += 1,
            (Disposition::Duplicate | Disposition::Matched | Disposition::Unwanted, _) => {}
        }
        if message.may_mend && matches!(precedent, Precedent::Other(_)) {
            screening.resends.insert(message.interchange);
        }
        if let Some(rejects) = self.rejects
            && !is_wanted
            && !matches!(message.disposition, Disposition::Unwanted | Disposition::Held)
        {
            rejects.settle(message.file, message.place.start, message.place.end);
        }

        let Some(share) = message.route.map(|route| &mut screening.shares[route]) else { return };
        share.messages += 1;
        share.wanted += u64::from(is_wanted);
        share.has_edi |= matches!(envelope.format, Some(Format::Edifact | Format::X12));
        if share.files.last() != Some(&message.file) {
            share.files.insert(message.file);
        }
        let position = [message.file, message.place.start].map(u64::to_le_bytes);
        share.hash = xxh3_64_with_seed(position.as_flattened(), share.hash);
    }

    /// Warns of new content under a control number that was used before. A message that may mend a
    /// rejected one of an earlier run is expected under its old number, and gets no warning.
    fn warn_of_old_number(
        &mut self,
        message: &ScreenedMessage,
        facts: &EnvelopeFacts,
    ) -> JobResult<()> {
        let earlier_run = facts.earlier_run.filter(|run| *run != self.screening.root);
        if earlier_run.is_none() && !(facts.repeats_key && self.run.kind.is_from_source()) {
            return Ok(());
        }
        // The sound loops of a mended message have been delivered before, which is worth the warning.
        let route = message.route.map(|route| &self.screener.route_contexts[route]);
        let has_loops = route
            .zip(message.envelope.format)
            .is_some_and(|(route, format)| route.compiled.rules.divides_messages(format));
        if message.interchange == self.warned_interchange || self.warnings >= MAX_WARNINGS {
            return Ok(());
        }
        if let Some(identity) = message.identity.filter(|_| message.may_mend && !has_loops)
            && earlier_run.is_some()
            && self.screener.context.journal.has_rejected_like(&identity)?
        {
            return Ok(());
        }
        self.warned_interchange = message.interchange;
        self.warnings += 1;
        let Envelope { file, sender, control_number, .. } = &*message.envelope;
        let place = earlier_run.map_or("this input".into(), |run| format!("run {run}"));
        let warning = format!(
            "{file}: {sender} has used the control number {control_number} before, in {place}; \
             this content is new, and is delivered{}",
            if has_loops && earlier_run.is_some() {
                " with all its loops, of which that run may have delivered some"
            } else {
                ""
            }
        );
        self.screener.context.log(EventName::NumberReused, Some(self.run.id), warning);
        Ok(())
    }

    fn note_keys(
        &mut self,
        record: RecordText<'_>,
        reference: &str,
        message: &ScreenedMessage,
        precedent: Precedent,
    ) {
        let Screener { context, route_contexts, route_names, .. } = self.screener;
        let fields =
            &message.route.map_or(context, |route| &route_contexts[route]).settings().journal.keys;
        if fields.is_empty() {
            return;
        }
        let envelope = &message.envelope;
        let duplicate_of = match (message.disposition, precedent) {
            (Disposition::Duplicate, Precedent::Other(run)) => Some(run),
            _ => None,
        };
        let keyed = KeyedPlace {
            keys: find_business_keys(record, envelope.format, fields),
            file: envelope.file.as_str().into(),
            place: message.place,
            message: Some(KeyedMessage {
                envelope: (**envelope).clone(),
                reference: reference.into(),
                route: message.route.and_then(|route| route_names.get(route).cloned()),
                duplicate_of,
                is_held: message.disposition == Disposition::Held,
            }),
        };
        let entries = self.keys.get_or_insert_with(|| PendingEntries::new(context.swap_space()));
        entries.add(&JournalEntry::Keys(keyed.into()));
    }

    /// Matching can be repeated, so it need not wait for the run's commit.
    fn match_acknowledgements(
        &self,
        record: RecordText<'_>,
        envelope: &Envelope,
        content: u128,
    ) -> JobResult<()> {
        let context = &self.screener.context;
        let journal = &context.journal;
        let hash = xxh3_64_with_seed(envelope.control_number.as_bytes(), content as u64);
        let answer = AnswerOrigin { run: self.run, envelope, hash };
        for ack in ReceivedAck::all_in(record) {
            let matched =
                journal.unsynced_transaction(|| journal.match_ack(&answer, &ack, context.now()))?;
            let log = |name, text| {
                context.log(name, Some(self.run.id), format!("{}: {text}", self.run.input))
            };
            if let Some(rejection) = matched.rejection {
                log(EventName::AckRejected, rejection);
            }
            for unmatched in matched.unmatched {
                log(EventName::AckUnmatched, unmatched);
            }
        }
        Ok(())
    }

    fn finish(self) -> JobResult<Rc<Screening>> {
        if let Some(keys) = self.keys {
            let journal = &self.screener.context.journal;
            journal.unsynced_transaction(|| {
                journal.forget_message_keys(self.run.id)?;
                keys.write_to(journal, self.run.id)
            })?;
        }
        Ok(Rc::new(self.screening))
    }
}

impl SetAside {
    fn add(&mut self, describe: impl FnOnce() -> String) {
        if self.count == 0 {
            self.first = describe();
        }
        self.count += 1;
    }
}
