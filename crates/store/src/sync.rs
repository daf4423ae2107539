//! Locking without poison errors.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning. A thread that panics ends the whole run, so the state that it left behind
/// never reaches an output.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
