//! The forms of distance that the index works with.

use super::settings::Metric;

/// A way to compare two vectors that orders them as a metric does, and is cheaper or better suited to a graph.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Form {
    /// Squared Euclidean distance.
    #[default]
    Squared,
    /// The same after scaling both to unit length: twice the cosine distance.
    Angular,
    /// The negative inner product.
    Dot,
    /// Squared distance after mapping each `x` to `x / |x|²`. Inner product is no distance, and a graph built on it
    /// strands short vectors. This map (Zhou and others, 2019) makes the long ones, which win searches, its centre.
    Inverted,
}

impl Metric {
    /// What queries are compared by.
    pub(crate) fn searching(self) -> Form {
        match self {
            Metric::L2 => Form::Squared,
            Metric::Cosine => Form::Angular,
            Metric::Ip => Form::Dot,
        }
    }

    /// What links are chosen by.
    pub(crate) fn linking(self) -> Form {
        if self == Metric::Ip { Form::Inverted } else { self.searching() }
    }

    /// The distance that users see, from the one in the searching form.
    pub(crate) fn report(self, distance: f32) -> f32 {
        match self {
            Metric::L2 => distance.sqrt(),
            Metric::Cosine => (distance / 2.0).min(2.0),
            Metric::Ip => distance,
        }
    }
}

/// What scales a vector of squared length `length` to unit length.
#[inline(always)]
pub fn unit_scale(length: f32) -> f32 {
    1.0 / length.max(f32::MIN_POSITIVE).sqrt()
}

/// The factor that [`Form::Inverted`] puts on a squared distance for an end of squared length `length`.
#[inline(always)]
pub fn inversion(length: f32) -> f32 {
    1.0 / (length + 1e-18)
}
