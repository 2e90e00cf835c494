//! Opening an index that lives on disk, and closing it.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use super::backing::{Backing, Open};
use super::callers::NestedWrite;
use super::handle::Index;
use super::writer::if_memory_allows;
use crate::base::{Result, Settings, require};
use crate::disk::{IndexLock, Position, never_wait, real_path, regular_file};
use crate::state::{Change, Contents, State};
use crate::write::make_room;

impl Index {
    /// Opens the index that is saved at `path`, with the default options of [`open_with`](Self::open_with).
    pub fn open(path: impl AsRef<Path>) -> Result<Index> {
        Self::open_with(path, Open::default())
    }

    /// Opens or creates an index that lives at `path`.
    ///
    /// Each change is on disk when its call returns, and a call that fails changes nothing. Any number of processes may
    /// have it open: each call sees all that was committed before it, and writers take turns.
    ///
    /// ```
    /// use nearhop::{Index, Metric, Open, Settings};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("points.nearhop");
    /// let writer = Index::open_with(&path, Open { settings: Some(Settings::new(2, Metric::L2)), ..Open::default() })?;
    /// let reader = Index::open_with(&path, Open { readonly: true, ..Open::default() })?;
    /// writer.add(&[3.0, 4.0])?;
    /// assert_eq!(reader.len(), 1);
    /// # Ok::<(), nearhop::Error>(())
    /// ```
    pub fn open_with(path: impl AsRef<Path>, options: Open) -> Result<Index> {
        let path = real_path(path.as_ref())?;
        if is_vacant(&path)?
            && !options.readonly
            && let Some(settings) = &options.settings
        {
            let empty = Index::with_settings(settings.clone())?;
            let lock = IndexLock::acquire(&path, &mut || (options.before_waiting)(&path))?;
            if is_vacant(&path)? {
                empty.save_under(&lock)?;
            }
        }
        let mut position = Position::open(&path)?;
        let mut state = position.load(options.mmap)?;
        // The tables were loaded full, and no search should have to wait while they are copied.
        if_memory_allows(make_room(&state, 1, 0).and_then(|mut room| state.apply(&mut room)))?;
        options.settings.as_ref().map_or(Ok(()), |wanted| require_same(&state.settings, wanted))?;
        Ok(Index { backing: Some(Backing::new(path, options, position)), ..Index::from_state(state) })
    }

    /// The file of an index that was [opened](Self::open).
    pub fn path(&self) -> Option<&Path> {
        self.backing.as_ref().map(|backing| backing.path.as_path())
    }

    /// Frees the memory and files of an index that was [opened](Self::open), and does nothing to any other. Later calls
    /// fail, or find it empty if they cannot.
    ///
    /// It syncs what was committed without [`Open::sync`]. Apart from that, dropping the index loses nothing either.
    pub fn close(&self) -> Result<()> {
        self.refuse_in_transaction("close")?;
        let Some(backing) = self.backing.as_ref().filter(|backing| backing.require_open().is_ok()) else {
            return Ok(());
        };
        let _nested = NestedWrite::begin(self.shared.id)?;
        let sealed = if backing.has_written.load(Relaxed) { self.seal(backing) } else { Ok(()) };
        let permit = self.shared.permits().for_writer()?;
        backing.close();
        let mut emptied = Change::Replace(Box::new(State::new(Contents::empty(self.settings()))));
        self.shared.write(&permit, |state| state.apply(&mut emptied))?;
        if backing.options.sync { Ok(()) } else { sealed }
    }

    fn seal(&self, backing: &Backing) -> Result<()> {
        // With nothing to sync, it is not worth a wait: the other writer's commit will do as much.
        let before_waiting = &mut || if backing.options.sync { never_wait() } else { backing.before_waiting() };
        let _lock = self.lock_state(Some(IndexLock::acquire(&backing.path, before_waiting)?))?;
        backing.position()?.seal()
    }
}

/// An empty file counts, since that is how a temporary name is reserved.
fn is_vacant(path: &Path) -> Result<bool> {
    Ok(regular_file(path)?.is_none_or(|file| file.len() == 0))
}

fn require_same(found: &Settings, wanted: &Settings) -> Result<()> {
    let describe = |Settings { dim, metric, m, ef_construction, recall, storage, seed, .. }: &Settings| {
        [
            format!("dim {dim}"),
            format!("metric {metric}"),
            m.map_or("m chosen from its data".into(), |m| format!("m {m}")),
            format!("ef_construction {ef_construction}"),
            format!("recall {recall}"),
            format!("storage {storage}"),
            format!("seed {seed}"),
        ]
    };
    for (found, wanted) in describe(found).into_iter().zip(describe(wanted)) {
        require!(found == wanted, "the index was made with {found}, not {wanted}");
    }
    Ok(())
}
