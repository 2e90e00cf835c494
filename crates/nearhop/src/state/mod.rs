//! Everything that a search reads.

mod calibration;
mod geometry;
mod history;
mod tables;

pub use calibration::{Calibration, Curve, Point};
pub use geometry::{Geometry, Probe, too_coarse};
pub use history::History;
pub use tables::{DEFAULT_M, Purpose, State};
