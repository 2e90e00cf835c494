//! The arguments that say how an index is made.

use nearhop::{Metric, Settings};
use pyo3::prelude::*;

use crate::arguments::Count;
use crate::error::exception;

pub struct GivenSettings<'a> {
    pub dim: Option<Count>,
    pub metric: Option<&'a str>,
    pub m: Option<Count>,
    pub ef_construction: Option<Count>,
    pub recall: Option<f64>,
    pub storage: Option<&'a str>,
    pub seed: Option<Count>,
}

impl GivenSettings<'_> {
    /// With the rest from an index's `saved` settings, or else the defaults. None if neither has a dimension.
    pub fn over(self, saved: Option<Settings>) -> PyResult<Option<Settings>> {
        let defaults = || self.dim.is_some().then(|| Settings::new(0, Metric::Cosine));
        saved.or_else(defaults).map(|rest| self.applied_to(rest)).transpose()
    }

    pub fn applied_to(self, rest: Settings) -> PyResult<Settings> {
        Ok(Settings {
            dim: self.dim.map_or(Ok(rest.dim), |dim| dim.get("dim"))?,
            metric: self.metric.map_or(Ok(rest.metric), str::parse).map_err(exception)?,
            m: self.m.map(|m| m.get("m")).transpose()?.or(rest.m),
            ef_construction: self.ef_construction.map_or(Ok(rest.ef_construction), |ef| ef.get("ef_construction"))?,
            recall: self.recall.unwrap_or(rest.recall),
            storage: self.storage.map_or(Ok(rest.storage), str::parse).map_err(exception)?,
            seed: self.seed.map_or(Ok(rest.seed), |seed| seed.get("seed"))?,
            ..rest
        })
    }
}
