//! Finding the nearest rows at a given depth. Which depth meets a recall target is for `recall/` to say.

mod find;
mod finder;
mod groups;
mod nearest;
mod plan;
mod query_walk;
mod radius;
mod region;
mod request;
mod rerank;
mod rows;
mod scan;
mod searcher;

pub use find::{answer_by_scan, answer_from_graph};
pub use groups::{nearest_groups, with_groups};
pub use plan::{Method, Planner};
pub use radius::{for_each_within, within_radius};
pub use request::{Batch, Depth, Effort, MAX_RESULTS, Own, Search};
pub use rows::{Found, Neighbours, Row, Work, keep_nearest};
pub use searcher::Searcher;
