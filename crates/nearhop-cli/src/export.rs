//! `nearhop export`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use nearhop_files::{OutputFormat, export_parquet, hnswlib, output_format};
use serde_json::json;

use crate::files::{check_distinct, load_index, load_searchable, write_file};
use crate::output::{Summary, count};

#[derive(Args)]
pub(crate) struct Export {
    /// The index file, or for Parquet also a folder of shards
    index: PathBuf,
    /// A .parquet file for keys, vectors and attributes, or a .bin file for hnswlib
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    summary: Summary,
}

impl Export {
    pub(crate) fn run(self) -> Result<()> {
        check_distinct(&self.index, &self.output)?;
        match output_format(&self.output) {
            Some(OutputFormat::Parquet) => self.to_parquet(),
            Some(OutputFormat::Hnswlib) => self.to_hnswlib(),
            None => bail!("{}: end the name in .parquet, or for hnswlib's format in .bin", self.output.display()),
        }
    }

    fn to_parquet(&self) -> Result<()> {
        let index = load_searchable(&self.index, true)?;
        let mut vectors = 0;
        write_file(&self.output, |file| {
            vectors = export_parquet(&*index, file).with_context(|| self.output.display().to_string())?;
            Ok(())
        })?;
        self.summary.print(
            format!("Exported {} to {}.", count(vectors, "vector"), self.output.display()),
            json!({ "vectors": vectors, "dim": index.dim() }),
        )
    }

    fn to_hnswlib(&self) -> Result<()> {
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
