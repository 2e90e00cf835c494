//! Ordering codes so that those near each other in the order are near each other in space.

use super::codec::{Codec, LINE_VALUES, NIBBLE_ZERO, QUERY_LEVELS, tail_bytes};
use crate::base::{Result, Workers};
use crate::memory::Line;
use crate::simd;

/// Parts this small are left as they are.
const LEAF: usize = 24;
/// The codes, and the power iterations, that find the direction in which a part is widest.
const SAMPLE: usize = 48;
const ITERATIONS: usize = 3;
/// Parts up to this size are ordered by one thread.
const TASK: usize = 4096;

impl Codec {
    /// The positions of `codes`, which must be in random order, by region: the leaves of a tree of median cuts.
    pub fn order_by_region(&self, codes: &[Line], workers: &Workers) -> Result<Vec<u32>> {
        let mut order: Vec<u32> = (0..(codes.len() / self.shape.lines) as u32).collect();
        let mut parts = vec![&mut order[..]];
        while parts[0].len() > TASK {
            parts = workers.try_map(parts.into_iter(), |part| self.cut(codes, part))?.into_iter().flatten().collect();
        }
        workers.try_map(parts.into_iter(), |part| self.cut_to_leaves(codes, part))?;
        Ok(order)
    }

    fn cut_to_leaves(&self, codes: &[Line], part: &mut [u32]) {
        if part.len() > LEAF {
            self.cut(codes, part).into_iter().for_each(|half| self.cut_to_leaves(codes, half));
        }
    }

    /// Halves a part across its widest direction. Each half keeps its order, so its first codes are a fair sample.
    fn cut<'a>(&self, codes: &[Line], part: &'a mut [u32]) -> [&'a mut [u32]; 2] {
        let mut direction = self.widest_direction(codes, &part[..SAMPLE.min(part.len() / 2)]);
        let mut query = vec![Line::ZERO; 2 * self.shape.lines];
        let mut along = Vec::new();
        let bias = NIBBLE_ZERO
            * simd::round_to_bytes(&mut direction, QUERY_LEVELS, bytemuck::cast_slice_mut(&mut query)).sum as f32;
        simd::score_codes(&query, codes, part, &[], &mut along, move |raw, [_, _, scale]| (raw - bias) * scale);

        let median = *along.clone().select_nth_unstable_by(part.len() / 2, f32::total_cmp).1;
        let mut low = 0;
        let mut high = Vec::with_capacity(part.len());
        for (at, &along) in along.iter().enumerate() {
            if along < median {
                part[low] = part[at];
                low += 1;
            } else {
                high.push(part[at]);
            }
        }
        part[low..].copy_from_slice(&high);
        part.split_at_mut(part.len() / 2).into()
    }

    fn widest_direction(&self, codes: &[Line], sample: &[u32]) -> Vec<f32> {
        let lines = self.shape.lines;
        let mut bytes = vec![Line::ZERO; 2 * lines];
        let mut vectors = Vec::with_capacity(sample.len() * LINE_VALUES * lines);
        for &at in sample {
            let code = &codes[at as usize * lines..][..lines];
            simd::unpack_nibbles(code, tail_bytes(self.metric), &mut bytes);
            let scale = simd::tail(code)[2] / self.shape.variance.sqrt();
            vectors.extend(bytemuck::cast_slice::<_, i8>(&bytes).iter().map(|&value| f32::from(value) * scale));
        }
        let vectors = || vectors.chunks_exact(LINE_VALUES * lines);
        let mut direction = vectors().next().unwrap_or_default().to_vec();
        for _ in 0..ITERATIONS {
            let along: Vec<f32> = vectors().map(|vector| simd::dot(vector, &direction)).collect();
            let mean = along.iter().sum::<f32>() / along.len() as f32;
            let size = simd::magnitude(&along);
            direction.fill(0.0);
            vectors()
                .zip(along)
                .for_each(|(vector, along)| simd::accumulate(&mut direction, vector, (along - mean) / size));
        }
        direction
    }
}
