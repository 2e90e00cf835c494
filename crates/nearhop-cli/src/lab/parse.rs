//! Parsers of arguments that several commands take.

/// Parses a count that must not be zero.
pub(super) fn positive() -> clap::builder::RangedU64ValueParser<usize> {
    (1..).into()
}

/// Parses the name of a file to write. Insisting on its extension keeps a slip from replacing an index or an input.
pub(super) fn file_ending_in(extension: &'static str) -> impl Fn(&str) -> Result<std::path::PathBuf, String> + Clone {
    move |name| {
        let path = std::path::PathBuf::from(name);
        let matches = path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension));
        if matches { Ok(path) } else { Err(format!("the file's name must end in .{extension}")) }
    }
}
