//! Makes one record of a batch's messages: a JSON array, passed through `bucket.jq` or
//! `bucket.command`.

use std::io::{self, Read, Seek, Write};
use std::ops::Range;

use recordmill_core::JsonBuffer;
use recordmill_engine::read::program;
use recordmill_engine::record::RecordText;
use recordmill_engine::transform::{
    RecordBatch, RecordMeta, RecordOrigin, TransformWorker, parse_program_output,
};
use recordmill_transports::command::{CommandError, run_with_timeout};
use recordmill_writers::OutputValue;

use super::MessageBucket;
use crate::error::JobResult;
use crate::journal::Run;

/// What has come of joining. A failure has its reason, for the log and the journal.
pub(super) enum JoinResult {
    /// Holds one record, which is encoded for the outputs.
    Joined(RecordBatch),
    TryLater(String),
    Failed(String),
}

/// A batch's messages as a JSON array.
struct MessageArray {
    json: Vec<u8>,
    /// Where the first message stands in `json`.
    first_message: Range<usize>,
}

impl MessageBucket {
    pub(super) fn join(&self, batch: &Run) -> JobResult<JoinResult> {
        let MessageArray { json, first_message } = self.read_messages(batch)?;
        let meta = RecordMeta {
            ordinal: 1,
            index: batch.number,
            text: 0..json.len(),
            ..Default::default()
        };
        let origin = RecordOrigin { file: batch.input.as_str().into(), ..Default::default() };
        let mut record = RecordBatch::default();
        record.metas.push(meta);
        record.origins.push(origin);
        record.texts = json;

        let mut worker = TransformWorker::new(&self.batch_profile);
        if self.settings.command.is_empty() {
            worker.process(&mut record);
        } else {
            let output = match self.run_command(&record.texts)? {
                Ok(output) => output,
                Err(error) => return Ok(self.classify(&error)),
            };
            let json = self.output_as_json(&output);
            let value = OutputValue { markup: Some(&output), ..OutputValue::from_json(&json) };
            // The output need not be JSON, so file names take their fields from the first message.
            let first_message = record.texts[first_message].to_vec();
            worker.encode_single(&mut record, value, RecordText::Slice(&first_message));
        }
        Ok(match &record.metas[0].rejected {
            Some(rejection) => JoinResult::Failed(rejection.message.to_string()),
            None => JoinResult::Joined(record),
        })
    }

    fn read_messages(&self, batch: &Run) -> JobResult<MessageArray> {
        let mut json = vec![b'['];
        let mut first_message = None;
        self.context.journal.for_each_message(batch.id, |message| {
            match first_message {
                Some(_) => json.push(b','),
                None => first_message = Some(json.len()..json.len() + message.len()),
            }
            json.extend_from_slice(message);
            Ok(())
        })?;
        json.push(b']');
        Ok(MessageArray { json, first_message: first_message.unwrap_or_default() })
    }

    /// Returns what `bucket.command` prints. The outer error is one of the job's temporary files.
    fn run_command(&self, messages: &[u8]) -> io::Result<Result<Vec<u8>, CommandError>> {
        let space = self.context.swap_space();
        let mut stdin = space.private_file()?;
        let mut stdout = space.private_file()?;
        stdin.write_all(messages)?;
        stdin.rewind()?;
        let mut command = program::command(&self.settings.command, &self.context.settings().folder);
        command.stdin(stdin).stdout(stdout.try_clone()?);
        if let Err(error) = run_with_timeout(command, self.settings.timeout.0) {
            return Ok(Err(error));
        }
        let mut output = Vec::new();
        stdout.rewind()?;
        stdout.read_to_end(&mut output)?;
        Ok(Ok(output))
    }

    fn classify(&self, error: &CommandError) -> JoinResult {
        // The signal that stops the job may have ended the command too.
        if error.is_temporary() || self.context.is_stopped() {
            JoinResult::TryLater(error.to_string())
        } else {
            JoinResult::Failed(format!("bucket.command: {error}"))
        }
    }

    /// A command's output that is no JSON becomes a JSON string.
    fn output_as_json(&self, output: &[u8]) -> Vec<u8> {
        if let Some(json) = parse_program_output(output, &self.batch_profile) {
            return json;
        }
        let mut json = JsonBuffer::default();
        json.string(String::from_utf8_lossy(output).as_bytes());
        json.as_bytes().to_vec()
    }
}
