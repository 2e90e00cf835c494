//! The graphs and the data sets that the experiments compare.

use nearhop::internal::{Design, Rule};
use nearhop::{Metric, Settings};
use serde::Serialize;

pub(super) const DIM: usize = 64;
pub(super) const M: usize = 16;
pub(super) const EF_CONSTRUCTION: usize = 100;

/// Settings of the one engine. Each differs from the one before it in one respect.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Graph {
    /// One layer; nodes are inserted one at a time, in order, and linked to their nearest by exact distance.
    Naive,
    /// Links are chosen by the diversity rule.
    Diverse,
    /// With layers: the HNSW of the paper.
    Layered,
    /// Nodes are inserted in rounds, on all threads.
    Rounds,
    /// Walks score codes, and the rule is tuned.
    Coded,
    /// The default engine, which chooses its own order of insertion.
    Default,
}

impl Graph {
    pub fn settings(self, seed: u64) -> Settings {
        let design = self.design();
        Settings { m: Some(M), ef_construction: EF_CONSTRUCTION, seed, design, ..Settings::new(DIM, Metric::Cosine) }
    }

    fn design(self) -> Design {
        match self {
            Self::Naive => Design { rule: Rule::Nearest, ..Self::Diverse.design() },
            Self::Diverse => Design { single_layer: true, ..Self::Layered.design() },
            Self::Layered => Design { one_at_a_time: true, ..Self::Rounds.design() },
            Self::Rounds => Design { rule: Rule::Diverse, exact_distances: true, ..Self::Coded.design() },
            Self::Coded => Design { keep_order: true, ..Design::default() },
            Self::Default => Design::default(),
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Naive => "naive",
            Self::Diverse => "diverse",
            Self::Layered => "layered",
            Self::Rounds => "rounds",
            Self::Coded => "coded",
            Self::Default => "default",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Data {
    Uniform,
    /// In random order.
    Clustered,
    /// The same vectors, cluster by cluster.
    Sorted,
}

impl Data {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Uniform => "uniform",
            Self::Clustered => "clustered",
            Self::Sorted => "sorted",
        }
    }
}
