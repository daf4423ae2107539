//! Whole documents: for the journal to send after their commit, or for a user's own output.

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use recordmill_settings::OnFailure;

use super::documents::{Draft, Label, Shape, Sink};
use crate::inputs::hash;
use crate::journal::{Run, RunKind};
use crate::pending_entries::{Note, PendingEntries, Trail};
use crate::{Delivery, JobResult, Outcome, Output};

pub struct Outbox {
    shape: Shape,
    name: String,
    own: Option<Rc<RefCell<dyn Output>>>,
    rollback: bool,
    wants_cleanup: bool,
    /// Whether the open scope has had a delivery.
    is_dirty: bool,
    input: String,
    /// What all keys of the run are made from.
    seed: String,
    open: Option<(Delivery, Draft)>,
    notes: PendingEntries,
}

impl Outbox {
    pub fn new(
        shape: Shape,
        name: &str,
        own: Option<Rc<RefCell<dyn Output>>>,
        on_failure: OnFailure,
    ) -> Self {
        Self {
            notes: PendingEntries::new(&shape.shop.compiled.space),
            shape,
            name: name.into(),
            own,
            rollback: on_failure == OnFailure::Rollback,
            wants_cleanup: false,
            is_dirty: false,
            input: String::new(),
            seed: String::new(),
            open: None,
        }
    }
}

impl Sink for Outbox {
    fn begin(&mut self, run: &Run) -> JobResult<()> {
        let journal = &self.shape.shop.journal;
        // An input is known by its content anywhere. A batch, a replay or a query is known only to its journal.
        let own = if matches!(run.kind, RunKind::Batch | RunKind::Replay | RunKind::Query) {
            format!("{} {}", journal.identity, run.id)
        } else {
            String::new()
        };
        (self.input, self.seed) = (
            run.input.clone(),
            format!(
                "{} {} {} {} {} {own}",
                journal.job, run.profile, run.content, run.number, self.shape.number
            ),
        );
        self.wants_cleanup =
            self.own.as_ref().map_or(Ok(false), |own| own.borrow_mut().begin(self.rollback))?;
        Ok(())
    }

    fn draft(&mut self, label: &Label<'_>) -> JobResult<&mut Draft> {
        let open = match &mut self.open {
            Some(open) => open,
            none => {
                let key = hash([self.seed.as_bytes(), format!("{:?}", label.first).as_bytes()]);
                let mut draft = Draft::new(
                    self.shape.writer.document(self.shape.start())?,
                    Trail::new(&self.name, 0, &self.shape.shop.compiled.space),
                    &self.shape,
                );
                draft.trail.key = Some(key.clone());
                none.insert((
                    Delivery {
                        key,
                        input: self.input.clone(),
                        index: label.index,
                        media_type: self.shape.form.media_type().into(),
                    },
                    draft,
                ))
            }
        };
        Ok(&mut open.1)
    }

    fn seal(&mut self) -> JobResult<()> {
        let Some((delivery, Draft { mut document, mut body, mut trail, records })) =
            self.open.take()
        else {
            return Ok(());
        };
        document.finish(&mut body)?;
        body.flush()?;
        if let Some(own) = &self.own {
            self.is_dirty = true;
            own.borrow_mut().deliver(&delivery, &mut body.spool.pieces())?;
        } else {
            self.notes.add(
                &Note::Letter {
                    output: self.shape.at,
                    target: self.name.clone(),
                    delivery,
                    records,
                },
                b"",
            );
            self.notes.add_body(body.spool.pieces())?;
        }
        self.notes.append(trail.finish());
        Ok(())
    }

    fn prepare(&mut self) -> JobResult<()> {
        self.seal()
    }

    fn commit(&mut self, outcome: Outcome) -> JobResult<()> {
        let own =
            self.own.as_ref().filter(|_| std::mem::take(&mut self.is_dirty) && self.wants_cleanup);
        Ok(own.map_or(Ok(()), |own| own.borrow_mut().cleanup(outcome))?)
    }

    fn is_final(&self) -> bool {
        self.own.is_some()
    }

    fn accept(&mut self) -> PendingEntries {
        self.notes.take()
    }

    fn end(&mut self, outcome: Outcome) -> JobResult<()> {
        self.open = None;
        self.accept();
        self.commit(outcome)
    }
}
