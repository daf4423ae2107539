//! Hands out the regions of one file to forks, and gives that up if their guesses are often wrong.

use crossbeam_channel::Receiver;
use recordmill_core::LeadIn;

use super::stretch::{ForkedDocument, StretchJob};

/// A wrong guess weighs as much as so many right ones, since the caller's thread must do its work.
const MISS_WEIGHT: u32 = 4;
const MAX_MISS_SCORE: u32 = 4 * MISS_WEIGHT;
/// A region is cut down to no less than this part of a window.
const MIN_REGION_SHARE: u64 = 16;

pub(super) struct Speculation {
    next_region: u64,
    region_len: u64,
    window_len: u64,
    lead_in: Option<Receiver<LeadIn>>,
    /// The jobs whose stretches have yet to be joined or dropped.
    pub open_jobs: usize,
    miss_score: u32,
    has_all_jobs: bool,
}

impl Speculation {
    pub fn new(start: u64, window_len: usize) -> Self {
        let window_len = window_len as u64;
        Self {
            next_region: start,
            region_len: window_len,
            window_len,
            lead_in: None,
            open_jobs: 0,
            miss_score: 0,
            has_all_jobs: false,
        }
    }

    /// The last region is left to the framer itself, which alone may see the end of the file.
    pub fn next_job(
        &mut self,
        fork: impl FnOnce() -> Option<ForkedDocument>,
    ) -> Option<StretchJob> {
        if self.has_all_jobs || self.has_failed() {
            return None;
        }
        let region = self.next_region..self.next_region + self.region_len;
        let Some(document) = fork().filter(|document| region.end < document.source.len()) else {
            self.has_all_jobs = true;
            return None;
        };
        self.next_region = region.end;
        self.open_jobs += 1;
        let (next_lead_in, receiver) = crossbeam_channel::bounded(1);
        Some(StretchJob { document, region, lead_in: self.lead_in.replace(receiver), next_lead_in })
    }

    /// Notes a stretch that was joined. `full_at` is its length if its plan was full before its end.
    pub fn note_hit(&mut self, full_at: Option<usize>) {
        self.miss_score = self.miss_score.saturating_sub(1);
        let len = match full_at {
            Some(len) => self.region_len.min(len as u64 * 3 / 4),
            None => self.region_len + self.region_len / 256,
        };
        self.region_len = len.clamp(self.window_len.div_ceil(MIN_REGION_SHARE), self.window_len);
        if full_at.is_some_and(|len| (len as u64) < self.region_len) {
            self.note_miss();
        }
    }

    pub fn note_miss(&mut self) {
        self.miss_score += MISS_WEIGHT;
    }

    pub fn has_failed(&self) -> bool {
        self.miss_score > MAX_MISS_SCORE
    }

    pub fn has_ended(&self) -> bool {
        self.open_jobs == 0 && (self.has_all_jobs || self.has_failed())
    }
}
