use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in a caller's callback poisons a lock but leaves the data whole, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
