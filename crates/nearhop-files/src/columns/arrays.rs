//! The vectors and the keys among the named arrays of an archive.

use super::names;
use crate::error::refuse;
use crate::input::{Input, UsedColumns};
use crate::{Options, Result};

/// Positions among the arrays.
pub struct ChosenArrays {
    pub vectors: usize,
    pub keys: Option<usize>,
    used: UsedColumns,
    notes: Vec<String>,
}

impl ChosenArrays {
    /// The same input, which now says what was chosen.
    pub fn label(self, input: Input) -> Input {
        Input { columns: self.used, notes: self.notes, ..input }
    }
}

/// The rows and the dimension, if the shape is (n, d), or (n, 1, d) as when the answers to single calls are stacked.
pub fn matrix_shape(shape: &[u64]) -> Option<(u64, u64)> {
    if let [rows, dim] | [rows, 1, dim] = *shape { Some((rows, dim)) } else { None }
}

/// Each array comes with its shape, and its name may be a path with slashes. `usual` names the vectors if it is there.
pub fn choose_arrays(arrays: &[(String, Vec<u64>)], usual: Option<&str>, options: &Options) -> Result<ChosenArrays> {
    let among = |fits: &dyn Fn(&str, &[u64]) -> bool| -> (Vec<&str>, Vec<usize>) {
        arrays
            .iter()
            .zip(0..)
            .filter(|((name, shape), _)| fits(name, shape))
            .map(|((name, _), at)| (&**name, at))
            .unzip()
    };
    let is_plain = |name: &str, shape: &[u64]| shape.len() == 2 && !name.contains('/');
    let only_plain = options.column.is_none() && arrays.iter().any(|(name, shape)| is_plain(name, shape));
    let (choices, matrices) =
        among(&|name, shape| if only_plain { is_plain(name, shape) } else { matrix_shape(shape).is_some() });
    let wanted = options.column.as_deref().or(usual.filter(|usual| choices.contains(usual)));
    let vectors = match (wanted, &matrices[..]) {
        (_, []) => refuse!("there is no two-dimensional array in it"),
        (Some(wanted), _) => matrices[names::require(&choices, wanted.trim_start_matches('/'), "vectors")?],
        (None, [only]) => *only,
        (None, _) => return Err(names::ambiguous(&choices)),
    };

    let (name, shape) = &arrays[vectors];
    let (choices, lists) = among(&|_, own| own == &shape[..1]);
    let group = name.rfind('/').map_or("", |slash| &name[..=slash]);
    let within_group = |name| str::strip_prefix(name, group).filter(|_| options.key_column.is_none()).unwrap_or(name);
    let keys = names::choose_keys(&choices.iter().copied().map(within_group).collect::<Vec<_>>(), |_| true, options)?;
    let unused: Vec<_> = (0..choices.len()).filter(|&at| Some(at) != keys).map(|at| choices[at]).collect();
    let mut notes = Vec::new();
    names::note_unused(&unused, keys.is_some(), options, &mut notes);
    let used =
        UsedColumns { vector: Some(name.clone()), key: keys.map(|at| choices[at].to_owned()), attributes: Vec::new() };
    Ok(ChosenArrays { vectors, keys: keys.map(|at| lists[at]), used, notes })
}
