/// What to read from a file that holds more than one matrix. The default works it out.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The column, field, dataset or tensor that holds the vectors.
    pub column: Option<String>,
    /// The one that holds the keys.
    pub key_column: Option<String>,
    /// Leaves the keys unread.
    pub no_keys: bool,
    /// Whether a text table has a header row.
    pub header: Option<bool>,
    /// Reads a benchmark file's queries (`test`) in place of its vectors (`train`).
    pub queries: bool,
}
