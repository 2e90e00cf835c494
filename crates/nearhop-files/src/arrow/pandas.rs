//! The index of a data frame, which pandas describes in a table's metadata.

use arrow_schema::Schema;
use serde::Deserialize;

/// What pandas calls the column of an index that has no name.
pub const UNNAMED: &str = "__index_level_0__";

#[derive(Deserialize)]
#[serde(untagged)]
pub enum FrameIndex {
    Column(String),
    /// Even steps are not stored as a column.
    Range(Steps),
}

#[derive(Deserialize)]
pub struct Steps {
    name: Option<String>,
    pub start: i64,
    stop: i64,
    pub step: i64,
}

impl Steps {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(UNNAMED)
    }

    pub fn len(&self) -> u64 {
        let (span, step) = (i128::from(self.stop) - i128::from(self.start), i128::from(self.step));
        (span + step - step.signum()).checked_div(step).and_then(|steps| steps.try_into().ok()).unwrap_or(0)
    }

    /// Whether they are pandas' default, which says nothing.
    pub fn are_row_numbers(&self) -> bool {
        self.name.is_none() && (self.start, self.step) == (0, 1)
    }
}

impl FrameIndex {
    /// None for a table that pandas did not write, or whose index has several levels.
    pub fn of(schema: &Schema) -> Option<Self> {
        #[derive(Deserialize)]
        struct Metadata {
            index_columns: [FrameIndex; 1],
        }
        let Metadata { index_columns: [index] } = serde_json::from_str(schema.metadata().get("pandas")?).ok()?;
        Some(index)
    }
}
