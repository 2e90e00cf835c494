//! `nearhop export`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use nearhop_files::hnswlib;
use serde_json::json;

use crate::files::{check_distinct, load_index};
use crate::output::{Summary, count};

#[derive(Args)]
pub(crate) struct Export {
    /// The index file
    index: PathBuf,
    /// The hnswlib file to write; text keys go to FILE.keys.json
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    summary: Summary,
}

impl Export {
    pub(crate) fn run(self) -> Result<()> {
        check_distinct(&self.index, &self.output)?;
        let index = load_index(&self.index)?;
        let export = hnswlib::Export::new(&index)?;
        export.save(&self.output)?;

        let space = index.metric();
        let dim = index.dim();
        let key_table = export.key_table(&self.output).map(|table| table.display().to_string());
        let keys = key_table.as_ref().map(|table| format!(" Its labels are positions in {table}.")).unwrap_or_default();
        self.summary.print(
            format!(
                "Exported {} to {}, for hnswlib.Index(space=\"{space}\", dim={dim}).{keys}",
                count(index.len(), "vector"),
                self.output.display()
            ),
            json!({ "vectors": index.len(), "space": space, "dim": dim, "key_table": key_table }),
        )
    }
}
