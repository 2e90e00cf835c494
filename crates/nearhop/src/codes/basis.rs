//! The linear algebra of a fit. Products are cut into blocks of a fixed size, so that no thread count changes them.

use faer::{Accum, Mat, MatRef, Par, Side};
use rand::Rng;
use rand::seq::SliceRandom;

use crate::base::{Result, Workers};

/// The rows of a product that are one task. Fewer keep more threads busy, and read the other factor more often.
const BLOCK_ROWS: usize = 192;

/// The principal components of a sample, strongest first.
pub struct Components {
    /// One per column.
    pub directions: Mat<f32>,
    /// The sample's mean squared value along each.
    pub variances: Vec<f32>,
}

/// Up to `most` components of a centred `sample`, which has a vector in each column.
pub fn components(sample: MatRef<f32>, most: usize, workers: &Workers) -> Result<Option<Components>> {
    if sample.nrows() <= most + most / 2 {
        return leading_components(sample, most, workers);
    }
    // The eigenproblem is cubic in its size, so long vectors are first cut down to a subspace that holds the leading
    // components: the span of some of the vectors, after one power iteration.
    let overlaps = product(sample.transpose(), sample.subcols(0, most), workers)?;
    let subspace = product(sample, overlaps.as_ref(), workers)?.qr().compute_thin_Q();
    let reduced = product(sample.transpose(), subspace.as_ref(), workers)?;
    let Some(within) = leading_components(reduced.transpose(), most, workers)? else { return Ok(None) };
    Ok(Some(Components { directions: product(subspace.as_ref(), within.directions.as_ref(), workers)?, ..within }))
}

fn leading_components(sample: MatRef<f32>, most: usize, workers: &Workers) -> Result<Option<Components>> {
    // Only the lower triangle is read.
    let moments = partial_product(sample, sample.transpose(), |rows_so_far| rows_so_far, workers)?;
    let Ok(eigen) = moments.self_adjoint_eigen(Side::Lower) else { return Ok(None) };
    let sums = eigen.S().column_vector().iter().rev().take(most);
    Ok(Some(Components {
        directions: eigen.U().reverse_cols().subcols(0, sums.len()).to_owned(),
        variances: sums.map(|sum| sum.max(0.0) / sample.ncols() as f32).collect(),
    }))
}

pub fn product(left: MatRef<f32>, right: MatRef<f32>, workers: &Workers) -> Result<Mat<f32>> {
    partial_product(left, right, |_| right.ncols(), workers)
}

/// Each block of rows gets only its first `columns(end of the block)`, and zeros after them.
fn partial_product(
    left: MatRef<f32>,
    right: MatRef<f32>,
    columns: impl Fn(usize) -> usize + Sync,
    workers: &Workers,
) -> Result<Mat<f32>> {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    let mut blocks = Vec::new();
    let mut rest = out.as_mut();
    while rest.nrows() > 0 {
        // From the bottom, where a triangle's longest tasks are.
        let start = (rest.nrows() - 1) / BLOCK_ROWS * BLOCK_ROWS;
        let (above, block) = rest.split_at_row_mut(start);
        blocks.push((start, block));
        rest = above;
    }
    workers.try_map(blocks.into_iter(), |(start, block)| {
        let width = columns(start + block.nrows());
        let (left, right) = (left.subrows(start, block.nrows()), right.subcols(0, width));
        faer::linalg::matmul::matmul(block.subcols_mut(0, width), Accum::Replace, left, right, 1.0, Par::Seq);
    })?;
    Ok(out)
}

/// Mixes `rows` by a random rotation, so that each gets an equal share of the variance.
///
/// Each pass turns random pairs by 45 degrees. After twice log₂ passes, every row is a blend of all.
pub fn rotate(rows: &mut [Vec<f32>], random: &mut impl Rng) {
    for _ in 0..2 * rows.len().ilog2() + 4 {
        rows.shuffle(random);
        for [a, b] in rows.as_chunks_mut::<2>().0 {
            for (a, b) in a.iter_mut().zip(b) {
                (*a, *b) = ((*a + *b) * std::f32::consts::FRAC_1_SQRT_2, (*a - *b) * std::f32::consts::FRAC_1_SQRT_2);
            }
        }
    }
}
