//! Options that several commands share.

use std::num::NonZeroUsize;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;
use nearhop::{Condition, Effort, Metric, Settings, Storage};
use nearhop_files::{AttributeColumns, Options, Reader};

use crate::output;

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Reading vectors")]
pub(crate) struct InputArgs {
    /// The column, field, dataset or tensor with the vectors; for a column per dimension, FIRST:LAST or A,B,C
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
    /// The column with the keys [default: one named id or key, or a data frame's index]
    #[arg(long, value_name = "NAME")]
    key_column: Option<String>,
    /// Ignore the file's keys
    #[arg(long, conflicts_with = "key_column")]
    no_keys: bool,
    /// The columns to keep as attributes, or all
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    attributes: Vec<String>,
    /// A text table's first row of numbers is its header
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// A text table has no header
    #[arg(long)]
    no_header: bool,
}

impl InputArgs {
    pub(crate) fn options(&self) -> Options {
        Options {
            column: self.column.clone(),
            key_column: self.key_column.clone(),
            no_keys: self.no_keys,
            attributes: match &self.attributes[..] {
                [] => AttributeColumns::None,
                [only] if only == "all" => AttributeColumns::All,
                names => AttributeColumns::Named(names.iter().map(|name| name.trim().to_owned()).collect()),
            },
            header: (self.header || self.no_header).then_some(self.header),
            ..Options::default()
        }
    }

    pub(crate) fn open(&self, path: &Path) -> Result<Reader> {
        open(path, &self.options())
    }

    /// For vectors that must have `dim` dimensions.
    pub(crate) fn open_with_dim(&self, path: &Path, dim: usize) -> Result<Reader> {
        open(path, &Options { dim: Some(dim), ..self.options() })
    }

    pub(crate) fn open_queries(&self, path: &Path, dim: usize) -> Result<Reader> {
        open(path, &Options { queries: true, dim: Some(dim), ..self.options() })
    }
}

fn open(path: &Path, options: &Options) -> Result<Reader> {
    let reader = Reader::open(path, options)?;
    output::notes(path, reader.notes());
    if let Some(wanted) = options.dim {
        let found = reader.dim();
        ensure!(found == wanted, "{}: the vectors have {found} dimensions, but the index has {wanted}", path.display());
    }
    Ok(reader)
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Index settings")]
pub(crate) struct SettingsArgs {
    /// l2, cosine or ip [default: the file's own, else cosine]
    #[arg(long)]
    pub metric: Option<Metric>,
    /// Links per node, twice as many on layer 0 [default: chosen from the data]
    #[arg(long, value_name = "N")]
    pub m: Option<usize>,
    /// The beam width while building
    #[arg(long, value_name = "N", default_value_t = defaults().ef_construction)]
    pub ef_construction: usize,
    /// The recall that searches aim for
    #[arg(long, value_name = "R", default_value_t = defaults().recall)]
    pub recall: f64,
    /// How vectors are kept: f32, f16 or i8
    #[arg(long, default_value_t = defaults().storage)]
    pub storage: Storage,
    /// The seed of every random choice
    #[arg(long, value_name = "N", default_value_t = defaults().seed)]
    pub seed: u64,
}

fn defaults() -> Settings {
    Settings::new(1, Metric::Cosine)
}

impl SettingsArgs {
    pub(crate) fn settings(&self, dim: usize, metric: Metric) -> Settings {
        let Self { m, ef_construction, recall, storage, seed, .. } = *self;
        Settings { m, ef_construction, recall, storage, seed, ..Settings::new(dim, metric) }
    }
}

#[derive(Args)]
pub(crate) struct Threads {
    /// Threads to use [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    pub(crate) fn count(&self) -> Option<usize> {
        self.threads.map(NonZeroUsize::get)
    }
}

#[derive(Args)]
pub(crate) struct EffortArgs {
    /// Search with this beam width
    #[arg(long, value_name = "N", group = "effort")]
    ef: Option<usize>,
    /// Compare with every vector
    #[arg(long, group = "effort")]
    exact: bool,
}

impl EffortArgs {
    /// `otherwise`, if neither option is given.
    pub(crate) fn or(&self, otherwise: Effort) -> Effort {
        self.ef.map_or(if self.exact { Effort::Exact } else { otherwise }, Effort::Ef)
    }
}

#[derive(Args)]
pub(crate) struct Where {
    /// Only keys whose attributes meet this condition, such as '{"tenant": "acme", "price": {"$lt": 20}}'
    #[arg(long = "where", id = "where", value_name = "JSON")]
    json: Option<String>,
}

impl Where {
    pub(crate) fn condition(&self) -> Result<Option<Condition>> {
        Ok(self.json.as_deref().map(str::parse).transpose()?)
    }
}
