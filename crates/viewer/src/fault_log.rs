//! Keeps every fault of a file, in logs that swap to disk, and finds those in a stretch of it.
//!
//! Faults come nearly in the order of the input. So each block of them covers a short stretch, and
//! only the blocks' bounds need to stay in memory.

use std::io::{self, Read};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use recordmill_engine::{Diagnostic, Severity};
use recordmill_store::{SwapSpace, TextLog};
use serde::{Deserialize, Serialize};

use crate::target::BytePosition;

const BLOCK_LEN: u64 = 256;
/// An entry of the index has a fault's document, its byte, whether it is an error, and where its text begins and ends.
const ENTRY_FIELDS: usize = 5;
const ENTRY_LEN: u64 = 8 * ENTRY_FIELDS as u64;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredFault {
    /// Its place in the log, from 0.
    pub number: u64,
    pub is_error: bool,
    pub code: String,
    pub message: String,
    pub help: String,
    pub line: u64,
    pub position: BytePosition,
    pub segment: Option<String>,
    pub element: Option<String>,
    /// The bytes of the value that is wrong, where its parser has named them.
    pub value: Option<Range<u64>>,
}

/// What the index has of a fault.
pub struct FaultEntry {
    pub is_error: bool,
    position: BytePosition,
    text: Range<u64>,
}

pub struct FaultLog {
    /// The JSON of each [`StoredFault`].
    texts: TextLog,
    index: TextLog,
    /// The first and the last position in each block.
    blocks: Vec<RangeInclusive<BytePosition>>,
    pub count: u64,
}

impl FaultLog {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self {
            texts: TextLog::new(space),
            index: TextLog::new(space),
            blocks: Vec::new(),
            count: 0,
        }
    }

    pub fn add(&mut self, fault: &Diagnostic) -> io::Result<()> {
        let position = BytePosition { document: fault.input, byte: fault.byte };
        let is_error = fault.severity == Severity::Error;
        let stored = StoredFault {
            number: self.count,
            is_error,
            code: fault.code.into(),
            message: fault.message.clone(),
            help: fault.help.into(),
            line: fault.line,
            position,
            segment: fault.segment.clone(),
            element: fault.element.clone(),
            value: fault.value_bytes.clone(),
        };
        let text_start = self.texts.end();
        self.texts.push(&serde_json::to_vec(&stored)?)?;
        let fields = [fault.input, fault.byte, is_error.into(), text_start, self.texts.end()];
        self.index.push(fields.map(u64::to_le_bytes).as_flattened())?;

        match self.blocks.last_mut() {
            Some(block) if !self.count.is_multiple_of(BLOCK_LEN) => {
                *block = position.min(*block.start())..=position.max(*block.end());
            }
            _ => self.blocks.push(position..=position),
        }
        self.count += 1;
        Ok(())
    }

    /// The faults with these numbers, as far as there are any.
    pub fn get(&self, numbers: Range<u64>) -> io::Result<Vec<StoredFault>> {
        self.entries(numbers)?.iter().map(|entry| self.load(entry)).collect()
    }

    pub fn load(&self, entry: &FaultEntry) -> io::Result<StoredFault> {
        let mut text = Vec::new();
        self.texts.read(entry.text.clone()).read_to_end(&mut text)?;
        Ok(serde_json::from_slice(&text)?)
    }

    /// Up to `limit` of the faults in these bytes of a document.
    pub fn find(
        &self,
        document: u64,
        bytes: &Range<u64>,
        limit: usize,
    ) -> io::Result<Vec<FaultEntry>> {
        let wanted = BytePosition { document, byte: bytes.start }..BytePosition {
            document,
            byte: bytes.end,
        };
        let mut found = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            if found.len() < limit && *block.start() < wanted.end && *block.end() >= wanted.start {
                let first = index as u64 * BLOCK_LEN;
                let entries = self.entries(first..first + BLOCK_LEN)?;
                found.extend(entries.into_iter().filter(|entry| wanted.contains(&entry.position)));
            }
        }
        found.truncate(limit);
        Ok(found)
    }

    fn entries(&self, numbers: Range<u64>) -> io::Result<Vec<FaultEntry>> {
        let end = numbers.end.min(self.count);
        let start = numbers.start.min(end);
        let mut all = vec![[[0; 8]; ENTRY_FIELDS]; (end - start) as usize];
        let mut reader = self.index.read(start * ENTRY_LEN..end * ENTRY_LEN);
        reader.read_exact(all.as_flattened_mut().as_flattened_mut())?;
        let entry = |fields: [[u8; 8]; ENTRY_FIELDS]| {
            let [document, byte, is_error, text_start, text_end] = fields.map(u64::from_le_bytes);
            let position = BytePosition { document, byte };
            FaultEntry { is_error: is_error != 0, position, text: text_start..text_end }
        };
        Ok(all.into_iter().map(entry).collect())
    }
}
