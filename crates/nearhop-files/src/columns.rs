//! Chooses the vector column and the key column, by the same rules in every format that has names.

use nearhop::Key;

use crate::error::{listed, quoted, refuse};
use crate::{Error, Options, Result};

/// The position of the column that the user named. Letter case only matters between two that differ in nothing else.
pub(crate) fn find(names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.iter().position(|name| name.as_ref().eq_ignore_ascii_case(wanted)))
}

pub(crate) fn require(names: &[impl AsRef<str>], wanted: &str, purpose: &str) -> Result<usize> {
    find(names, wanted).ok_or_else(|| {
        Error::new(format!("there is no {} to take {purpose} from; the choices are {}", quoted(wanted), listed(names)))
    })
}

pub(crate) fn ambiguous(choices: &[impl AsRef<str>]) -> Error {
    Error::new(format!("it is not clear where the vectors are; pass --column with one of {}", listed(choices)))
}

/// Picks among the columns that could hold vectors. `kind` says what those look like in this format.
pub(crate) fn choose_vectors(names: &[impl AsRef<str>], wanted: Option<&str>, kind: &str) -> Result<usize> {
    match (wanted, names.len()) {
        (_, 0) => refuse!("there is no {kind} in it"),
        (Some(wanted), _) => require(names, wanted, "vectors"),
        (None, 1) => Ok(0),
        (None, _) => Err(ambiguous(names)),
    }
}

pub(crate) fn is_key_name(name: &str) -> bool {
    name.eq_ignore_ascii_case("id") || name.eq_ignore_ascii_case("key")
}

/// Picks among the columns that could hold keys.
pub(crate) fn choose_keys(names: &[impl AsRef<str>], options: &Options) -> Result<Option<usize>> {
    if options.no_keys {
        return Ok(None);
    }
    if let Some(wanted) = &options.key_column {
        return require(names, wanted, "keys").map(Some);
    }
    let found: Vec<_> = (0..names.len()).filter(|&i| is_key_name(names[i].as_ref())).collect();
    if found.len() > 1 {
        let choices = listed(found.iter().map(|&i| &names[i]));
        refuse!("it is not clear where the keys are; pass --key-column with one of {choices}");
    }
    Ok(found.first().copied())
}

pub(crate) fn signed_key(number: i64) -> Result<Key> {
    u64::try_from(number).map(Key::Int).map_err(|_| Error::new(format!("the key {number} is negative")))
}

pub(crate) fn text_key(bytes: &[u8]) -> Result<Key> {
    str::from_utf8(bytes).map(Key::from).map_err(|_| Error::new("the key is not UTF-8 text; save the file as UTF-8"))
}
