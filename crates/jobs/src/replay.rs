//! Sends rejected records through the profile as it is now, from the kept copies of their inputs.

use crate::driver::Driver;
use crate::journal::{Run, RunKind};
use crate::{Item, JobResult, Outcome, inputs};

impl Driver {
    pub fn replay(&mut self) -> JobResult<()> {
        let shop = self.shop.clone();
        self.retry_dead()?;
        // What this call rejects again waits for the next.
        let (last, mut after) =
            (shop.journal.count("SELECT coalesce(max(id), 0) FROM runs", [])?, 0);
        let clause = "id > ?2 AND id <= ?3 AND (state IN ('done', 'failed') AND id IN (SELECT run FROM rejects WHERE NOT is_replayed) OR state = 'failed' AND is_cleaned) ORDER BY id";
        while let Some(run) =
            shop.journal.run(clause, &[&after, &last])?.filter(|_| !shop.is_stopped())
        {
            after = run.id;
            let copy = inputs::copies(&shop.journal.folder).join(&run.content);
            if run.state == "failed" && run.is_cleaned && copy.exists() {
                shop.session.set(Some(run.session));
                self.take(&Item::new(&run.input, &copy), run.kind, &mut |_| Ok(()))?;
            }
            self.replay_rejects(&shop.journal.run("id = ?2", &[&run.id])?.unwrap_or(run), &copy)?;
        }
        self.bucket.as_mut().map_or(Ok(()), |bucket| bucket.flush(&self.profile))
    }

    /// A record is taken if it begins inside a rejected one, so the rule for records may have changed since.
    fn replay_rejects(&mut self, parent: &Run, copy: &std::path::Path) -> JobResult<()> {
        let shop = self.shop.clone();
        let journal = &shop.journal;
        // Beyond what a failed run has settled, running it again comes first.
        let last = match parent.state.as_str() {
            "done" => i64::MAX as u64,
            "failed" => parent.settled(),
            _ => 0,
        };
        let query = "SELECT document, start, end, id, part FROM rejects WHERE run = ? AND ordinal <= ? AND NOT is_replayed ORDER BY document, start, part";
        let rejects: Vec<(u64, u64, u64, u64, u64)> = journal.rows(query, [parent.id, last])?;
        if rejects.is_empty() {
            return Ok(());
        }
        let earlier =
            journal.run("parent = ?2 AND kind = 'replay' AND NOT is_cleaned", &[&parent.id])?;
        let mut run = earlier.unwrap_or_else(|| Run {
            profile: self.profile.clone(),
            ..parent.child(RunKind::Replay, parent.number)
        });
        let (mut is_taken, is_done) = (vec![false; rejects.len()], run.state == "done");
        // All records are looked at again, to learn which rejects they stand for. The outputs' marks keep them from coming twice.
        run.point = Default::default();
        journal.lazily(|| journal.start(&mut run, Some(parent.session), shop.now()))?;
        let select = |document, place: recordmill_engine::read::RecordPlace| {
            let at = rejects
                .partition_point(|reject| {
                    (reject.0, reject.1, reject.4) <= (document, place.start, place.part)
                })
                .checked_sub(1);
            let at = at.filter(|&at| {
                rejects[at].0 == document
                    && [0, place.part].contains(&rejects[at].4)
                    && place.start < rejects[at].2.max(rejects[at].1 + 1)
            });
            at.map(|at| is_taken[at] = true).is_some()
        };
        let id = run.id;
        if self.read(run, copy, Some(Box::new(select)), &mut || Ok(()))? != Outcome::Success {
            self.summary.failed += 1;
            return Ok(());
        }
        self.summary.done += u64::from(!is_done);
        self.summary.rejected += is_taken.iter().filter(|&&is_taken| !is_taken).count() as u64;
        journal.atomically(|| {
            let mut taken = rejects.iter().zip(&is_taken).filter(|(_, is_taken)| **is_taken);
            taken.try_for_each(|(reject, _)| {
                journal
                    .execute("UPDATE rejects SET is_replayed = 1 WHERE id = ?", [reject.3])
                    .map(drop)
            })?;
            journal.execute("UPDATE runs SET is_cleaned = 1 WHERE id = ?", [id])
        })?;
        self.drop_copy(&parent.content)
    }
}
