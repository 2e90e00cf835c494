//! Chooses the columns of the vector, the key and the attributes, by the same rules in every format that has names.

use nearhop::Key;

use crate::error::{listed, quoted, refuse};
use crate::{AttributeColumns, Error, Options, Result};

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

/// A column or field of a format in which they may nest.
pub(crate) struct Candidate {
    /// The names that lead to it.
    pub path: Vec<String>,
    /// If it holds lists of numbers, whether they may have fractions.
    pub list_of_fractions: Option<bool>,
    pub is_scalar: bool,
}

/// Positions among the candidates.
pub(crate) struct Chosen {
    pub vector: usize,
    pub key: Option<usize>,
    /// With the name that each is given.
    pub attributes: Vec<(String, usize)>,
}

/// `kind` says what a vector looks like in this format.
pub(crate) fn choose(all: &[Candidate], options: &Options, kind: &str) -> Result<Chosen> {
    let names: Vec<String> = all.iter().map(|candidate| candidate.path.join(".")).collect();
    let named = named_attributes(&names, options)?;
    let among = |fits: &dyn Fn(usize) -> bool| -> (Vec<&String>, Vec<usize>) {
        (0..all.len()).filter(|&at| fits(at)).map(|at| (&names[at], at)).unzip()
    };
    // Beside a list of fractions, one of integers is an attribute like any other.
    let only_fractions =
        options.attributes == AttributeColumns::All && all.iter().any(|one| one.list_of_fractions == Some(true));
    let is_attribute =
        |at: usize| named.iter().any(|one| one.1 == at) || only_fractions && all[at].list_of_fractions == Some(false);
    let (choices, lists) =
        among(&|at| all[at].list_of_fractions.is_some() && (options.column.is_some() || !is_attribute(at)));
    let vector = lists[choose_vectors(&choices, options.column.as_deref(), kind)?];
    let (choices, scalars) = among(&|at| all[at].is_scalar);
    let key = choose_keys(&choices, options)?.map(|chosen| scalars[chosen]);

    // What holds the vector or the key is taken member by member, and anything else whole.
    let leads_to_used = |path: &[String]| key.into_iter().chain([vector]).any(|used| all[used].path.starts_with(path));
    let is_other =
        |path: &[String]| !leads_to_used(path) && path.split_last().is_some_and(|(_, outer)| leads_to_used(outer));
    let others = (0..all.len()).filter(|&at| is_other(&all[at].path)).map(|at| (names[at].clone(), at));
    let attributes = if options.attributes == AttributeColumns::All { others.collect() } else { named };
    Ok(Chosen { vector, key, attributes })
}

/// The attributes that the user named, as they were spelled, each with its position.
pub(crate) fn named_attributes(names: &[impl AsRef<str>], options: &Options) -> Result<Vec<(String, usize)>> {
    options.attributes.named().iter().map(|name| Ok((name.clone(), require(names, name, "an attribute")?))).collect()
}

pub(crate) fn signed_key(number: i64) -> Result<Key> {
    u64::try_from(number).map(Key::Int).map_err(|_| Error::new(format!("the key {number} is negative")))
}

pub(crate) fn text_key(bytes: &[u8]) -> Result<Key> {
    str::from_utf8(bytes).map(Key::from).map_err(|_| Error::new("the key is not UTF-8 text; save the file as UTF-8"))
}
