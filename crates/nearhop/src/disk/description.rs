use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::Settings;
use crate::codes::Shape;
use crate::state::{Calibration, History};

/// Everything about an index that is not a table.
#[derive(Serialize, Deserialize)]
pub struct Description {
    pub settings: Settings,
    pub m: usize,
    pub nodes: usize,
    pub narrow: bool,
    pub root: Option<u32>,
    #[serde(default)]
    pub outliers: Vec<u32>,
    pub upper_layers: usize,
    pub codes: Option<Shape>,
    pub calibration: Calibration,
    pub history: History,
    pub metadata: BTreeMap<String, String>,
}
