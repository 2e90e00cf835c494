//! Meeting a recall target, and measuring recall.
//!
//! Calibration gives a first guess at the depth that a target needs. The audit then sets it from real queries.

mod account;
mod audit;
mod auditor;
mod calibrate;
mod evaluate;
mod evidence;
mod ladder;
mod stream;
mod traffic;
mod trial;

pub use account::depth_for_sample;
pub use auditor::{Auditor, ObservedRecall};
pub use calibrate::{MOST_TUNING_QUERIES, Tuning, calibrate};
pub use evaluate::{Evaluation, STORED_QUERIES, evaluate};
pub use trial::{TestQueries, mean_and_error};
