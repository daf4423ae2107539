//! Locking for the state that the server's threads share.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Takes the lock even if it is poisoned, so that one failed request does not end the viewer.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
