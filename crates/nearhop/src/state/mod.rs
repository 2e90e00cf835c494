//! The tables of an index together, and the one place where they change.

mod apply;
mod calibration;
mod change;
mod geometry;
mod history;
mod journal;
mod key_tables;
mod tables;

pub use calibration::{Calibration, Curve, Point};
pub use change::{Change, Encoded, Staged};
pub use geometry::{Geometry, Probe, too_coarse};
pub use history::{Fit, History};
pub use tables::{Contents, DEFAULT_M, Purpose, State, sample};
