//! What a program sets on a job, besides its profile.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use recordmill_settings as settings;

use crate::adapters::Output;
use crate::clock::Clock;
use crate::event::Listener;

/// What to do with an input that an earlier run has begun or finished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Earlier {
    /// Skip the input if it is done. Else go on with it, unless it or the profile has changed.
    #[default]
    Check,
    /// Go on after the committed records, even if the input or the profile has changed.
    Resume,
    /// Deliver all of the input again.
    Restart,
}

/// A program's own output. The job keeps it from one call to the next, and lends it to each.
pub type SharedOutput = Rc<RefCell<dyn Output>>;

/// An output that `Job::output` has added.
pub struct CustomOutput {
    pub settings: settings::Output,
    pub output: SharedOutput,
}

/// The values of `Job`'s builder methods.
pub struct JobOptions {
    pub custom_outputs: Vec<CustomOutput>,
    pub earlier: Earlier,
    pub once: bool,
    pub stop: Arc<AtomicBool>,
    pub clock: Option<Arc<dyn Clock>>,
    pub listener: Listener,
}

impl Default for JobOptions {
    fn default() -> Self {
        Self {
            custom_outputs: Vec::new(),
            earlier: Earlier::Check,
            once: false,
            stop: Arc::default(),
            clock: None,
            listener: Arc::new(|_| {}),
        }
    }
}
