//! Passes the diagnostics of a reading on to the job's log.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, channel};
use std::time::SystemTime;

use recordmill_engine::read::InputPosition;
use recordmill_engine::{Diagnostic, Reader, Severity};

use crate::clock::unix_millis;
use crate::context::JobContext;
use crate::error::JobResult;
use crate::event::EventLog;
use crate::journal::Run;
use crate::screening::{MessageCursor, Screening};

/// How many diagnostics of one code and input are logged. The journal has every rejected record.
const MAX_LOGGED_PER_CODE: u64 = 5;

struct Logger {
    events: EventLog,
    run: u64,
    /// An earlier run has logged the lesser faults.
    logs_only_errors: bool,
    count_by_code: HashMap<&'static str, u64>,
}

impl Logger {
    fn new(context: &JobContext, run: &Run) -> Self {
        let events = context.events.clone();
        Self {
            events,
            run: run.id,
            logs_only_errors: run.is_addition,
            count_by_code: HashMap::new(),
        }
    }

    fn log(&mut self, diagnostic: &Diagnostic) {
        let count = self.count_by_code.entry(diagnostic.code).or_insert(0);
        *count += 1;
        let is_wanted = !self.logs_only_errors || diagnostic.severity == Severity::Error;
        if is_wanted && *count <= MAX_LOGGED_PER_CODE {
            self.events.log_diagnostic(unix_millis(SystemTime::now()), self.run, diagnostic);
        }
    }
}

/// Where a reading takes only some messages, its diagnostics wait until those of the others can be
/// sorted out. The reader gives only the first ones of each code.
pub(super) struct DiagnosticLog {
    waiting: Option<(Logger, Receiver<Diagnostic>)>,
    route: usize,
}

impl DiagnosticLog {
    pub fn log_all(reader: &mut Reader, context: &JobContext, run: &Run) {
        let mut logger = Logger::new(context, run);
        reader.on_diagnostic(move |diagnostic| logger.log(diagnostic));
    }

    pub fn listen(
        reader: &mut Reader,
        context: &JobContext,
        run: &Run,
        screening: &Screening,
        route: usize,
    ) -> Self {
        if screening.shares[route].wanted == screening.messages {
            Self::log_all(reader, context, run);
            return Self { waiting: None, route };
        }
        let (sender, receiver) = channel();
        reader.on_diagnostic(move |diagnostic| drop(sender.send(diagnostic.clone())));
        Self { waiting: Some((Logger::new(context, run), receiver)), route }
    }

    pub fn finish(self, screening: &Rc<Screening>) -> JobResult<()> {
        let Some((mut logger, receiver)) = self.waiting else { return Ok(()) };
        let mut diagnostics: Vec<_> = receiver.try_iter().collect();
        diagnostics.sort_by_key(|diagnostic| (diagnostic.input, diagnostic.byte));
        let mut cursor = MessageCursor::new(screening);
        for diagnostic in diagnostics {
            let message = cursor
                .message_at(InputPosition { file: diagnostic.input, byte: diagnostic.byte })?;
            let is_of_other = message.is_some_and(|message| {
                let is_own = message.route == Some(self.route) && message.disposition.is_taken();
                message.interchange > 0 && !is_own
            });
            if !is_of_other {
                logger.log(&diagnostic);
            }
        }
        Ok(())
    }
}
