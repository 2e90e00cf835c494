/// What to read from a file that holds more than one matrix. The default works it out.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The column, field, dataset or tensor that holds the vectors.
    pub column: Option<String>,
    /// The one that holds the keys.
    pub key_column: Option<String>,
    /// Leaves the keys unread.
    pub no_keys: bool,
    /// The columns or fields to read as attributes.
    pub attributes: AttributeColumns,
    /// Whether a text table has a header row.
    pub header: Option<bool>,
    /// Reads a benchmark file's queries (`test`) in place of its vectors (`train`).
    pub queries: bool,
    /// The dimension that the vectors should have, which settles whether a column of integers is part of them.
    pub dim: Option<usize>,
}

/// Which columns become attributes.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum AttributeColumns {
    #[default]
    None,
    /// All but the vector and the key.
    All,
    Named(Vec<String>),
}

impl AttributeColumns {
    pub(crate) fn named(&self) -> &[String] {
        if let Self::Named(names) = self { names } else { &[] }
    }
}
