//! Seeded synthetic vectors, all of unit length.

use nearhop::limits::MAX_DIM;
use nearhop::{Metric, Result};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

use crate::{Dataset, run::ensure};

/// The length of a cluster's noise, σ√d, past which neighbouring clusters run together.
const BLURRED: f64 = 0.7;
/// Directions along which one embedding-like cluster varies; real text embeddings measure 15 to 30.
const LOCAL_DIM: usize = 24;
/// Directions that carry the embedding-like spectrum. More would add set-up time and little variance.
const SPECTRUM_DIM: usize = 256;
/// The length of the isotropic noise that keeps embedding-like data at full rank.
const EMBEDDING_NOISE: f64 = 0.1;
/// The most numbers that the clusters' descriptions may take (1 GiB).
const MAX_MODEL: usize = 1 << 28;

/// A kind of generated data.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Standard normal, normalised.
    Uniform,
    /// Unit-vector centres plus noise of `sigma` on each axis.
    Clustered { clusters: usize, sigma: f64 },
    /// Overlapping clusters of low intrinsic dimension, with a decaying spectrum.
    Embedding { clusters: usize },
}

impl Shape {
    /// The σ that gives distinct clusters in `dim` dimensions: 0.05 at 64.
    pub fn default_sigma(dim: usize) -> f64 {
        0.4 / (dim as f64).sqrt()
    }

    fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Clustered { .. } => "clustered",
            Self::Embedding { .. } => "embedding-like",
        }
    }
}

/// A distribution: every vector is a cluster's centre, plus a mix of that cluster's directions, plus noise.
pub struct Generator {
    shape: Shape,
    dim: usize,
    seed: u64,
    clusters: Vec<Cluster>,
    sigma: f32,
}

struct Cluster {
    centre: Vec<f32>,
    directions: Vec<Vec<f32>>,
}

/// Each use of a seed has its own random stream, so the queries do not depend on how much data was drawn.
#[derive(Clone, Copy)]
enum Stream {
    Clusters,
    Base,
    Queries,
}

impl Stream {
    fn rng(self, seed: u64) -> Pcg64 {
        let mut parent = Pcg64::seed_from_u64(seed);
        parent.advance((self as u128) << 64);
        Pcg64::from_rng(&mut parent)
    }
}

impl Generator {
    pub fn new(shape: Shape, dim: usize, seed: u64) -> Result<Self> {
        ensure((1..=MAX_DIM).contains(&dim), format!("the dimension must be from 1 to {MAX_DIM}, not {dim}"))?;
        let check_count = |clusters: usize, vectors_each: usize| {
            let most = (MAX_MODEL / (vectors_each * dim)).min(1_000_000);
            let problem = format!("in {dim} dimensions there can be from 1 to {most} clusters, not {clusters}");
            ensure((1..=most).contains(&clusters), problem)
        };
        let rng = &mut Stream::Clusters.rng(seed);
        let ball = |centre| Cluster { centre, directions: Vec::new() };
        let (clusters, sigma) = match shape {
            Shape::Uniform => (vec![ball(vec![0.0; dim])], 1.0),
            Shape::Clustered { clusters, sigma } => {
                check_count(clusters, 1)?;
                ensure((0.0..=1000.0).contains(&sigma), format!("sigma must be from 0 to 1000, not {sigma}"))?;
                ((0..clusters).map(|_| ball(unit_vector(dim, rng))).collect(), sigma)
            }
            Shape::Embedding { clusters } => {
                check_count(clusters, 1 + LOCAL_DIM)?;
                (embedding_clusters(clusters, dim, rng), EMBEDDING_NOISE / (dim as f64).sqrt())
            }
        };
        Ok(Self { shape, dim, seed, clusters, sigma: sigma as f32 })
    }

    /// Says so if clusters were asked for and the noise will drown them.
    pub fn warning(&self) -> Option<String> {
        let Shape::Clustered { sigma, .. } = self.shape else { return None };
        let noise = sigma * (self.dim as f64).sqrt();
        (noise > BLURRED).then(|| {
            format!(
                "sigma × √dim is {noise:.2}, and clusters exist only while it is well below 1, so this data will be \
                 close to uniform; try a sigma of {:.3}",
                Shape::default_sigma(self.dim)
            )
        })
    }

    /// The data, without end.
    pub fn base(&self) -> Rows<'_> {
        Rows { generator: self, rng: Stream::Base.rng(self.seed) }
    }

    /// Queries drawn like the data, without end.
    pub fn queries(&self) -> Rows<'_> {
        Rows { generator: self, rng: Stream::Queries.rng(self.seed) }
    }

    /// The first `n` vectors and the first `queries` queries.
    pub fn dataset(&self, n: usize, queries: usize, metric: Metric) -> Result<Dataset> {
        let name = format!("generated {} data", self.shape.name());
        Dataset::new(name, self.dim, metric, self.base().draw(n)?, self.queries().draw(queries)?)
    }

    /// The cluster of each of the first `n` vectors.
    pub(crate) fn labels(&self, n: usize) -> Vec<usize> {
        let mut rows = self.base();
        let mut vector = vec![0.0; self.dim];
        (0..n).map(|_| rows.draw_into(&mut vector)).collect()
    }
}

/// A stream of vectors. What it yields does not depend on how it is cut into batches.
pub struct Rows<'a> {
    generator: &'a Generator,
    rng: Pcg64,
}

impl Rows<'_> {
    /// The next `count` vectors, row-major.
    pub fn draw(&mut self, count: usize) -> Result<Vec<f32>> {
        let dim = self.generator.dim;
        let mut vectors = Vec::new();
        let fits = vectors.try_reserve_exact(count.saturating_mul(dim)).is_ok();
        ensure(fits, format!("{count} vectors of {dim} dimensions do not fit in memory"))?;
        vectors.resize(count * dim, 0.0);
        for vector in vectors.chunks_exact_mut(dim) {
            self.draw_into(vector);
        }
        Ok(vectors)
    }

    /// Returns the vector's cluster.
    fn draw_into(&mut self, vector: &mut [f32]) -> usize {
        let Generator { clusters, sigma, .. } = self.generator;
        let label = self.rng.random_range(0..clusters.len());
        loop {
            for (value, centre) in vector.iter_mut().zip(&clusters[label].centre) {
                *value = centre + sigma * normal(&mut self.rng);
            }
            add_random_mix(vector, &clusters[label].directions, &mut self.rng);
            if normalise(vector) {
                return label;
            }
        }
    }
}

/// Centres and directions come from one spectrum, in which the i-th axis has variance 1/i. A cluster is as wide as
/// its centre is long, so clusters overlap.
fn embedding_clusters(count: usize, dim: usize, rng: &mut Pcg64) -> Vec<Cluster> {
    let axes = 1..=dim.min(SPECTRUM_DIM);
    let spectrum: Vec<_> = axes.map(|axis| scaled(unit_vector(dim, rng), (axis as f32).sqrt().recip())).collect();
    let mut draw = |length: f32| {
        let mut vector = vec![0.0; dim];
        add_random_mix(&mut vector, &spectrum, rng);
        normalise(&mut vector);
        scaled(vector, length)
    };
    let step = (LOCAL_DIM as f32).sqrt().recip();
    (0..count)
        .map(|_| Cluster { centre: draw(1.0), directions: (0..LOCAL_DIM).map(|_| draw(step)).collect() })
        .collect()
}

fn normal(rng: &mut Pcg64) -> f32 {
    rng.sample(StandardNormal)
}

fn add_random_mix(vector: &mut [f32], directions: &[Vec<f32>], rng: &mut Pcg64) {
    for direction in directions {
        let weight = normal(rng);
        vector.iter_mut().zip(direction).for_each(|(value, step)| *value += weight * step);
    }
}

fn unit_vector(dim: usize, rng: &mut Pcg64) -> Vec<f32> {
    loop {
        let mut vector: Vec<f32> = (0..dim).map(|_| normal(rng)).collect();
        if normalise(&mut vector) {
            return vector;
        }
    }
}

fn scaled(vector: Vec<f32>, factor: f32) -> Vec<f32> {
    vector.into_iter().map(|value| value * factor).collect()
}

/// False for a zero vector, which is left alone.
fn normalise(vector: &mut [f32]) -> bool {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    if length > 0.0 {
        vector.iter_mut().for_each(|value| *value /= length);
    }
    length > 0.0
}
