//! Memory laid out for the cache: aligned rows on huge pages, mapped files, and prefetching.
#![allow(unsafe_code)]

mod bits;
mod mapped;
mod rows;

pub use bits::Bits;
pub use mapped::{BLOCK, Mapped};
pub use rows::Rows;

/// One cache line.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [u8; 64]);

impl Line {
    pub const ZERO: Line = Line([0; 64]);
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
