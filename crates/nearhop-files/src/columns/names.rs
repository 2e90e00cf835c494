//! What the names of columns say.

use crate::error::{listed, quoted, refuse};
use crate::{Error, Options, Result};

/// The names of a column of keys. Those of an earlier group win.
const KEY_NAMES: [&[&str]; 2] = [&["id", "key"], &["_id", "ids", "keys", "custom_id"]];
/// A column whose name ends in one of these words may hold keys, or may refer to something that several rows share.
const ID_WORDS: [&str; 11] = ["id", "ids", "key", "uid", "uuid", "guid", "pk", "index", "idx", "docid", "rowid"];
const VECTOR_NAMES: [&str; 6] = ["embedding", "embeddings", "emb", "vector", "vectors", "vec"];

/// The position of the column that the user named. Letter case only matters between two that differ in nothing else.
pub fn find(names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| names.iter().position(|name| name.as_ref().eq_ignore_ascii_case(wanted)))
}

pub fn require(names: &[impl AsRef<str>], wanted: &str, purpose: &str) -> Result<usize> {
    find(names, wanted).ok_or_else(|| {
        Error::new(format!("there is no {} to take {purpose} from; the choices are {}", quoted(wanted), listed(names)))
    })
}

/// The attributes that the user named, as they were spelled, each with its position.
pub fn named_attributes(names: &[impl AsRef<str>], options: &Options) -> Result<Vec<(String, usize)>> {
    options.attributes.named().iter().map(|name| Ok((name.clone(), require(names, name, "an attribute")?))).collect()
}

pub fn ambiguous(choices: &[impl AsRef<str>]) -> Error {
    Error::new(format!("it is not clear where the vectors are; pass --column with one of {}", listed(choices)))
}

fn is_among(name: &str, known: &[&str]) -> bool {
    known.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The words of `doc_id`, `Doc ID` or `docId`.
fn words(name: &str) -> impl Iterator<Item = &[u8]> {
    let parts = name.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    parts.flat_map(|part| part.chunk_by(|left, right| !(left.is_ascii_lowercase() && right.is_ascii_uppercase())))
}

fn is_word_among(word: &[u8], known: &[&str]) -> bool {
    str::from_utf8(word).is_ok_and(|word| is_among(word, known))
}

pub fn is_key_name(name: &str) -> bool {
    KEY_NAMES.iter().any(|group| is_among(name, group))
}

pub fn suggests_ids(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_word_among(word, &ID_WORDS))
}

pub fn is_vector_name(name: &str) -> bool {
    is_among(name, &VECTOR_NAMES)
}

pub fn suggests_vectors(name: &str) -> bool {
    words(name).any(|word| is_word_among(word, &VECTOR_NAMES))
}

/// The column of keys that the user named, or else the one that `could_be` it and is named so.
pub fn choose_keys(
    names: &[impl AsRef<str>],
    could_be: impl Fn(usize) -> bool,
    options: &Options,
) -> Result<Option<usize>> {
    if options.no_keys {
        return Ok(None);
    }
    if let Some(wanted) = &options.key_column {
        return require(names, wanted, "keys").map(Some);
    }
    // In the output of OpenAI's batch API, `id` is that of the request.
    if let (Some(own), Some(_)) = (find(names, "custom_id"), find(names, "response")) {
        return Ok(Some(own));
    }
    for group in KEY_NAMES {
        let found: Vec<_> =
            (0..names.len()).filter(|&at| could_be(at) && is_among(names[at].as_ref(), group)).collect();
        match found[..] {
            [] => {}
            [only] => return Ok(Some(only)),
            _ => {
                let choices = listed(found.iter().map(|&at| &names[at]));
                refuse!("it is not clear where the keys are; pass --key-column with one of {choices}");
            }
        }
    }
    Ok(None)
}

/// Says what is left out, and which of it may be the keys if there are none.
pub fn note_unused(unused: &[&str], has_keys: bool, options: &Options, notes: &mut Vec<String>) {
    if unused.is_empty() || options.queries {
        return;
    }
    notes.push(format!("these columns are not used: {}", listed(unused)));
    if let Some(name) = unused.iter().find(|name| suggests_ids(name)).filter(|_| !has_keys && !options.no_keys) {
        notes.push(format!("the rows are numbered; to take the keys from {0}, pass --key-column {0}", quoted(name)));
    }
}

/// Which of these columns would give the keys by its name alone.
pub fn key_column(names: &[impl AsRef<str>]) -> Result<Option<usize>> {
    choose_keys(names, |_| true, &Options::default())
}
