//! Every kernel, written once over a few per-CPU primitives, and the choice of CPU at run time.
#![allow(unsafe_code)]

mod all_pairs;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod bits;
mod dispatch;
mod distances;
mod floats;
mod lists;
mod metric;
#[cfg(target_arch = "aarch64")]
mod neon;
mod nibbles;
mod panels;
mod portable;
mod primitives;
mod stored;
#[cfg(test)]
mod tests;

pub use all_pairs::{CodePanel, CodeRow, MOST_RANKED_ROWS, RowTerms, rank_rows, set_code_column};
pub use bits::{TILE_ROWS, Tile, bytes_within, count_ones, list_ones};
pub use dispatch::instruction_set;
pub use distances::{distances, dot, squared_distance};
pub use floats::{accumulate, difference, magnitude, narrow_to_bytes, round_to_bytes, widen_bytes, widen_halves};
pub use lists::{count_less, drop_less, first_even, insert_below, mark, ones};
pub use nibbles::{pack_nibbles, score_codes, unpack_nibbles};
pub use panels::{ByteRows, PANEL, Panel, ceilings, for_each_above, multiply};
pub use primitives::{GROUP, Group, tail};
pub use stored::{BYTE_PADDING, Outlier, Row, Scaled};
