//! Choosing the codes from a sample of the data.

use faer::MatRef;
use rand::Rng;

use super::basis::{self, Components};
use super::codec::{Codec, Shape, code_dims, tail_bytes};
use super::noise;
use crate::base::{Metric, Result, Workers, require_memory};
use crate::simd::{self, PANEL, Panel};

/// Vectors this short are read and compared as fast as a code.
const MOST_DIMS_WITHOUT_CODES: usize = 16;
/// The most principal components, and the longest vectors that may be rotated whole.
const MOST_COMPONENTS: usize = 1024;
const MOST_ROTATED: usize = 2048;
/// Most data needs short codes, so long vectors first get only this many components, which is several times quicker...
const FIRST_COMPONENTS: usize = 512;
/// ...and good for codes of up to this many lines.
const FIRST_LINES: usize = 3;
/// Rows whose squared distance from the mean is this many times the median are left out of the fit.
const OUTLIER: f32 = 25.0;
/// The sample rows whose neighbourhoods are measured, and the size of those.
const PROBES: usize = 128;
const NEIGHBOURS: usize = 20;
/// A neighbour within this share of their squared radius is a near copy.
const NEAR_COPY: f32 = 0.05;
/// Near neighbours are alike in the dropped components too, so their errors do not average out over more than this.
const MOST_RESIDUAL_DIMS: f32 = 32.0;
/// What a walk spends on a node apart from its code, in cache lines.
const OVERHEAD_LINES: f32 = 2.0;
/// At this error, in gaps between neighbours, a search costs twice what it would with perfect codes.
const DOUBLING_ERROR: f32 = 0.6;

/// What a sample says of the data.
pub struct Survey {
    /// The local intrinsic dimension.
    pub intrinsic_dim: f32,
    /// None where the vectors themselves serve as well.
    pub codec: Option<Codec>,
}

/// Surveys a random `sample` of distinct, prepared vectors, for codes of at least so many lines.
pub fn survey(
    mut sample: Vec<f32>,
    dim: usize,
    metric: Metric,
    least_lines: usize,
    random: &mut impl Rng,
    workers: &Workers,
) -> Result<Survey> {
    let (mean, variance) = standardise(&mut sample, dim);
    if sample.len() / dim <= 4 * NEIGHBOURS || !variance.is_normal() {
        return Ok(Survey { intrinsic_dim: 0.0, codec: None });
    }
    require_memory(working_values(sample.len() / dim, dim) * size_of::<f32>())?;
    let sample = MatRef::from_column_major_slice(&sample, dim, sample.len() / dim);
    let (intrinsic_dim, near) = neighbourhoods(sample, workers)?;
    if dim <= MOST_DIMS_WITHOUT_CODES {
        return Ok(Survey { intrinsic_dim, codec: None });
    }
    let model = Model { dim, metric, least_lines, variance, gap: 2.0 / intrinsic_dim, near };
    let best_within = |most: usize| {
        let components = if model.whole_lines() > 1 { basis::components(sample, most, workers)? } else { None };
        workers.report()?;
        let shape = model.best_shape(components.as_ref().map_or(&[], |components| &components.variances));
        Result::Ok(shape.map(|shape| (shape, components)))
    };
    let most = MOST_COMPONENTS.min(sample.ncols() / 4);
    let first = if dim >= MOST_COMPONENTS && most > FIRST_COMPONENTS { best_within(FIRST_COMPONENTS)? } else { None };
    let best = match first.filter(|(shape, _)| shape.lines <= FIRST_LINES) {
        None => best_within(most)?,
        short => short,
    };
    let codec = best.map(|(shape, components)| {
        let components = components.as_ref().filter(|_| shape.lines < model.whole_lines());
        Codec::new(metric, shape, mean, panels(components, dim, shape.lines, metric, random))
    });
    Ok(Survey { intrinsic_dim, codec })
}

/// What a search would cost with codes of each width.
struct Model {
    dim: usize,
    metric: Metric,
    least_lines: usize,
    variance: f32,
    /// Between near neighbours: the relative gap in distance, and the squared distance.
    gap: f32,
    near: f32,
}

impl Model {
    /// The lines of a code that drops no dimension.
    fn whole_lines(&self) -> usize {
        (1..).find(|&lines| code_dims(lines, self.metric) >= self.dim).unwrap_or(1)
    }

    /// Of the codes that components with these `variances` allow.
    fn best_shape(&self, variances: &[f32]) -> Option<Shape> {
        let Self { dim, metric, least_lines, variance, gap, near } = *self;
        let whole = self.whole_lines();
        let possible =
            |&lines: &usize| code_dims(lines, metric) <= variances.len() || lines == whole && dim <= MOST_ROTATED;
        let shapes = (least_lines..=whole).filter(possible).map(|lines| {
            let dims = code_dims(lines, metric);
            let (kept, residual_dims) = if lines == whole { (1.0, 1.0) } else { split(variances, dims, dim) };
            let shape = Shape { lines, variance, kept, residual_dims, gap, error: 0.0 };
            let sine2 = 1.0 - (1.0 - near / 2.0).max(0.0).powi(2);
            let (rounding, dropped) = noise::variances(&shape, dim, dims, sine2, 1.0 - kept);
            Shape { error: 2.0 * (rounding + dropped).sqrt() / (gap * near), ..shape }
        });
        let cost =
            |shape: &Shape| (OVERHEAD_LINES + shape.lines as f32) * (1.0 + (shape.error / DOUBLING_ERROR).powi(2));
        shapes.min_by(|a, b| cost(a).total_cmp(&cost(b)))
    }
}

/// The most that a survey holds beside its sample: the products with its probes, and a few matrices of directions.
fn working_values(rows: usize, dim: usize) -> usize {
    const MATRICES: usize = 8;
    rows * PROBES + MATRICES * dim * dim.min(MOST_ROTATED)
}

/// Drops outliers, then centres the sample and scales it to unit variance. Returns its mean and variance.
fn standardise(sample: &mut Vec<f32>, dim: usize) -> (Vec<f32>, f32) {
    let measure = |sample: &[f32]| {
        let mut sums = vec![0.0; dim];
        for row in sample.chunks_exact(dim) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        let mean: Vec<f32> = sums.iter().map(|sum| (sum / (sample.len() / dim) as f64) as f32).collect();
        let norms: Vec<f32> = sample.chunks_exact(dim).map(|row| simd::squared_distance(row, &mean)).collect();
        (mean, norms)
    };
    let norms = measure(sample).1;
    let limit = OUTLIER * median(norms.clone());
    let mut kept = 0;
    for row in (0..norms.len()).filter(|&row| norms[row] <= limit) {
        sample.copy_within(row * dim..(row + 1) * dim, kept * dim);
        kept += 1;
    }
    sample.truncate(kept * dim);
    let (mean, norms) = measure(sample);
    let variance: f32 = norms.iter().map(|norm| norm / kept as f32).sum();
    let scale = 1.0 / variance.sqrt();
    for row in sample.chunks_exact_mut(dim) {
        row.iter_mut().zip(&mean).for_each(|(value, mean)| *value = (*value - mean) * scale);
    }
    (mean, variance)
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_unstable_by(f32::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or(0.0)
}

/// The median intrinsic dimension (the maximum-likelihood estimate) and squared radius of near neighbourhoods.
fn neighbourhoods(sample: MatRef<f32>, workers: &Workers) -> Result<(f32, f32)> {
    let norms: Vec<f32> = sample.col_iter().map(|vector| vector.squared_norm_l2()).collect();
    let dots = basis::product(sample.transpose(), sample.subcols(0, PROBES.min(sample.ncols())), workers)?;
    let measure = |probe: usize| {
        let distance = |(dot, norm): (&f32, &f32)| (norms[probe] + norm - 2.0 * dot).max(1e-6);
        let mut distances: Vec<f32> = dots.col_as_slice(probe).iter().zip(&norms).map(distance).collect();
        distances.swap_remove(probe);
        let (nearer, &mut radius, _) = distances.select_nth_unstable_by(NEIGHBOURS, f32::total_cmp);
        // Near copies would make the data seem to have few dimensions, and coarse codes seem enough.
        let distinct = || nearer.iter().filter(|&&distance| distance >= NEAR_COPY * radius);
        let spread: f32 = distinct().map(|distance| (radius / distance).ln()).sum();
        let dims = 2.0 * distinct().count().max(1) as f32 / spread;
        (dims.min(sample.nrows() as f32), radius)
    };
    let (dims, radii) = (0..dots.ncols()).map(measure).unzip();
    Ok((median(dims).max(1.0), median(radii)))
}

/// The share of unit variance in the first `dims` components, and how many directions the rest is spread over.
fn split(variances: &[f32], dims: usize, dim: usize) -> (f32, f32) {
    let (leading, trailing) = variances.split_at(dims);
    let kept = leading.iter().sum::<f32>().min(1.0);
    // What lies outside all the components is taken to be spread evenly.
    let outside = (1.0 - variances.iter().sum::<f32>()).max(0.0);
    let squares = simd::dot(trailing, trailing) + outside * outside / (dim - variances.len()).max(1) as f32;
    (kept, ((1.0 - kept).powi(2) / squares.max(f32::MIN_POSITIVE)).clamp(1.0, MOST_RESIDUAL_DIMS))
}

/// The leading components, or else the axes, rotated into the places of a code that its tail leaves free.
fn panels(
    components: Option<&Components>,
    dim: usize,
    lines: usize,
    metric: Metric,
    random: &mut impl Rng,
) -> Vec<Panel> {
    let direction = |at: usize| match components {
        Some(components) => components.directions.col_as_slice(at).to_vec(),
        None => (0..dim).map(|axis| f32::from(axis == at)).collect(),
    };
    let mut directions: Vec<_> = (0..code_dims(lines, metric)).map(direction).collect();
    basis::rotate(&mut directions, random);
    let mut panels = vec![Panel::new(dim); 2 * lines];
    let places = (0..2 * lines).flat_map(|panel| {
        let columns = if panel / 2 + 1 == lines { PANEL - tail_bytes(metric) } else { PANEL };
        (0..columns).map(move |column| (panel, column))
    });
    for ((panel, column), direction) in places.zip(&mut directions) {
        panels[panel].set(column, direction);
    }
    panels
}
