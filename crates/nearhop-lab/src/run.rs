//! What every long run needs.

/// Told what a long run is about to do.
pub type Status<'a> = &'a dyn Fn(&str);

pub(crate) fn ensure(condition: bool, problem: impl Into<String>) -> nearhop::Result<()> {
    if condition { Ok(()) } else { Err(nearhop::Error::Invalid(problem.into())) }
}
