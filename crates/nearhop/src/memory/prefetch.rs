//! Starting a read before its bytes are needed.

/// Starts reading the first lines of a table's rows. It reads nothing itself, so any row number is harmless.
#[derive(Clone, Copy)]
pub struct Fetcher {
    table: *const u8,
    row_bytes: usize,
    lines: usize,
}

impl Fetcher {
    /// For a table of rows of `width` items, of which up to `most_bytes` are fetched.
    #[inline]
    pub fn new<T>(table: &[T], width: usize, most_bytes: usize) -> Self {
        let row_bytes = width * size_of::<T>();
        // A row that is not a whole number of lines mostly straddles one more.
        let lines =
            row_bytes.min(most_bytes).div_ceil(64) + usize::from(!row_bytes.is_multiple_of(64) && row_bytes > 32);
        Self { table: table.as_ptr().cast(), row_bytes, lines }
    }

    #[inline(always)]
    pub fn fetch(self, row: u32) {
        let start = self.table.wrapping_add(row as usize * self.row_bytes);
        prefetch_line(start);
        if self.lines > 1 {
            prefetch_line(start.wrapping_add(64));
            if self.lines > 2 {
                prefetch_line(start.wrapping_add(128));
                (3..self.lines).for_each(|line| prefetch_line(start.wrapping_add(64 * line)));
            }
        }
    }

    /// Has the CPU look up the pages at both ends of a row, which takes as long as reading it.
    #[inline]
    pub fn locate(self, row: u32) {
        let start = self.table.wrapping_add(row as usize * self.row_bytes);
        prefetch_line(start);
        prefetch_line(start.wrapping_add(self.row_bytes - 1));
    }

    #[inline]
    pub fn fetch_all(self, rows: &[u32]) {
        rows.iter().for_each(|&row| self.fetch(row));
    }
}

/// Starts reading every cache line of `items`.
#[inline(always)]
pub fn prefetch<T>(items: &[T]) {
    let start = items.as_ptr().cast::<u8>();
    let skew = if align_of::<T>() >= 64 { 0 } else { start.addr() % 64 };
    for line in 0..(skew + size_of_val(items)).div_ceil(64) {
        prefetch_line(start.wrapping_sub(skew).wrapping_add(64 * line));
    }
}

#[inline(always)]
fn prefetch_line(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint that never faults, and every x86-64 CPU has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch is a hint that never faults.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    let _ = address;
}
