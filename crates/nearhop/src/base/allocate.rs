//! Turning a lack of memory into an error. Rust aborts when an ordinary allocation fails.
//!
//! Whatever grows with the input is announced here just before it is allocated. That covers many small allocations,
//! and those of libraries, as well as one large one.

use std::cell::Cell;
use std::hash::Hash;

use hashbrown::HashMap;

use super::error::{Error, Result};

/// What must be left over, for the allocations of fixed size that are never announced.
const MARGIN: usize = 6 << 20;
/// The allocator is asked once a thread has announced this much, so that small calls pay next to nothing.
const STEP: usize = 1 << 19;
/// A table takes this much room to grow into only if that is one part in so many of the memory that is left.
const LARGE_ROOM: usize = 4 << 20;
const ROOM_PARTS: usize = 16;

thread_local! {
    static ANNOUNCED: Cell<usize> = const { Cell::new(0) };
    static IN_TRIAL: Cell<bool> = const { Cell::new(false) };
}

/// Fails with [`Error::OutOfMemory`] unless the process can have `bytes` more.
#[inline]
pub fn require_memory(bytes: usize) -> Result<()> {
    let announced = ANNOUNCED.get().saturating_add(bytes);
    if announced >= STEP && !can_allocate(bytes.saturating_add(MARGIN)) {
        return Err(Error::OutOfMemory { added: 0 });
    }
    ANNOUNCED.set(if announced >= STEP { 0 } else { announced });
    Ok(())
}

/// It touches no page, so it takes the same time for any size.
pub fn can_allocate(bytes: usize) -> bool {
    let mut trial = Vec::<u8>::new();
    IN_TRIAL.set(true);
    let granted = trial.try_reserve_exact(bytes).is_ok();
    IN_TRIAL.set(false);
    // Or the compiler may leave out an allocation that nothing uses.
    std::hint::black_box(trial);
    granted
}

/// Whether this thread is in [`can_allocate`], which expects a refusal now and then.
pub fn is_in_trial() -> bool {
    IN_TRIAL.get()
}

/// Makes room for `more` items, and for some further ones if there is memory for that.
pub fn reserve<T>(items: &mut Vec<T>, more: usize) -> Result<()> {
    if items.capacity() - items.len() >= more {
        return Ok(());
    }
    let needed = items.len().saturating_add(more);
    let capacity = affordable(needed, items.capacity(), size_of::<T>())?;
    Ok(items.try_reserve_exact(capacity - items.len())?)
}

/// The capacity that a table of `held` items should grow to, which is at least `needed`.
pub fn affordable(needed: usize, held: usize, item_bytes: usize) -> Result<usize> {
    let more = |items: usize| (items - held).saturating_mul(item_bytes);
    let roomy = needed.max(held + held / 2);
    // Room that is never used still counts against a limit on memory, and must not starve the other tables.
    let is_cheap = more(roomy) < LARGE_ROOM || can_allocate(more(roomy).saturating_mul(ROOM_PARTS));
    let wanted = if is_cheap { roomy } else { needed.max(held + held / (2 * ROOM_PARTS)) };
    let afford = |items: usize| require_memory(more(items)).map(|()| items);
    afford(wanted).or_else(|_| afford(needed))
}

/// The memory of a hash table of `T`: a power of two of buckets, at most 7/8 full, each with a control byte.
pub fn table_bytes<T>(entries: usize) -> usize {
    let buckets = entries.saturating_add(entries / 7).checked_next_power_of_two().unwrap_or(usize::MAX);
    buckets.saturating_mul(size_of::<T>() + 1)
}

/// Makes room for `more` entries.
pub fn reserve_map<K: Eq + Hash, V>(map: &mut HashMap<K, V>, more: usize) -> Result<()> {
    if map.capacity() - map.len() < more {
        require_memory(table_bytes::<(K, V)>(2 * map.len() + more))?;
        map.reserve(more);
    }
    Ok(())
}

/// Announces a string key of `len` bytes, with its counts and the allocator's own overhead.
#[inline]
pub fn require_text_key(len: usize) -> Result<()> {
    require_memory(len + 4 * size_of::<usize>())
}
