//! The linear algebra of a fit. It runs on one thread, in a fixed order, so that it is reproducible.

use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, Mat, MatRef, Par, Side};
use rand::Rng;
use rand::seq::SliceRandom;

/// The principal components of a sample, strongest first.
pub struct Components {
    /// One per column.
    pub directions: Mat<f32>,
    /// The sample's mean squared value along each.
    pub variances: Vec<f32>,
}

/// Up to `most` components of a centred `sample`, which has a vector in each column.
pub fn components(sample: MatRef<f32>, most: usize) -> Option<Components> {
    // The eigenproblem is cubic in its size, so long vectors are first cut down to a subspace that holds the leading
    // components: the span of some of the vectors, after one power iteration.
    let subspace = (sample.nrows() > most).then(|| {
        let overlaps = product(sample.transpose(), sample.subcols(0, most));
        product(sample, overlaps.as_ref()).qr().compute_thin_Q()
    });
    let reduced = subspace.as_ref().map(|subspace| product(subspace.transpose(), sample));
    let sample = reduced.as_ref().map_or(sample, Mat::as_ref);

    let mut covariance = Mat::zeros(sample.nrows(), sample.nrows());
    let lower = BlockStructure::TriangularLower;
    let whole = BlockStructure::Rectangular;
    let share = 1.0 / sample.ncols() as f32;
    triangular::matmul(
        &mut covariance,
        lower,
        Accum::Replace,
        sample,
        whole,
        sample.transpose(),
        whole,
        share,
        Par::Seq,
    );
    let eigen = covariance.self_adjoint_eigen(Side::Lower).ok()?;
    let directions = eigen.U().reverse_cols();
    Some(Components {
        directions: subspace.map_or_else(|| directions.to_owned(), |subspace| product(subspace.as_ref(), directions)),
        variances: eigen.S().column_vector().iter().rev().map(|variance| variance.max(0.0)).collect(),
    })
}

pub fn product(left: MatRef<f32>, right: MatRef<f32>) -> Mat<f32> {
    let mut out = Mat::zeros(left.nrows(), right.ncols());
    faer::linalg::matmul::matmul(&mut out, Accum::Replace, left, right, 1.0, Par::Seq);
    out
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
