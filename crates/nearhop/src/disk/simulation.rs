//! For tests: a folder that knows what a power cut could leave of it, and a disk that fails on demand.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rand::{Rng, RngExt};
use tempfile::TempDir;

use super::faults::{Step, WATCHER};

const SECTOR: usize = 512;

type Inode = u64;

pub struct Folder {
    path: PathBuf,
    synced_names: BTreeMap<OsString, Inode>,
    /// Each stays open, so that its number is not used again, and has the bytes of its last sync.
    files: BTreeMap<Inode, (File, Vec<u8>)>,
}

fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

impl Folder {
    /// For one that is empty.
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), synced_names: BTreeMap::new(), files: BTreeMap::new() }
    }

    fn names(&mut self) -> BTreeMap<OsString, Inode> {
        let mut names = BTreeMap::new();
        for entry in fs::read_dir(&self.path).unwrap().map(Result::unwrap) {
            let file = File::open(entry.path()).unwrap();
            let inode = file.metadata().unwrap().ino();
            self.files.entry(inode).or_insert((file, Vec::new()));
            names.insert(entry.file_name(), inode);
        }
        names
    }

    fn note(&mut self, step: Step) {
        let names = self.names();
        match step {
            Step::Change => {}
            Step::SyncFolder => self.synced_names = names,
            Step::Sync(file) => {
                let (file, synced) = self.files.get_mut(&file.metadata().unwrap().ino()).unwrap();
                *synced = contents(file);
            }
        }
    }

    /// A copy in which each name, length and sector that is not synced has reached the disk by this `chance`.
    pub fn after_power_cut(&mut self, chance: f64, random: &mut impl Rng) -> TempDir {
        let copy = tempfile::tempdir().unwrap();
        let names = self.names();
        for name in names.keys().chain(self.synced_names.keys()).collect::<BTreeSet<_>>() {
            let Some(inode) = if random.random_bool(chance) { &names } else { &self.synced_names }.get(name) else {
                continue;
            };
            let (file, synced) = &self.files[inode];
            let written = contents(file);
            let mut bytes = synced.clone();
            bytes.resize(if random.random_bool(chance) { written.len() } else { synced.len() }, 0);
            for (sector, new) in bytes.chunks_mut(SECTOR).zip(written.chunks(SECTOR)) {
                let len = sector.len().min(new.len());
                if random.random_bool(chance) {
                    sector[..len].copy_from_slice(&new[..len]);
                }
            }
            fs::write(copy.path().join(name), bytes).unwrap();
        }
        copy
    }
}

/// Runs `work`, and calls `look` before each of its writes, syncs and renames.
pub fn watched<R>(
    folder: &Rc<RefCell<Folder>>,
    mut look: impl FnMut(&mut Folder) + 'static,
    work: impl FnOnce() -> R,
) -> R {
    let folder = folder.clone();
    let watcher = move |step: Step| {
        look(&mut folder.borrow_mut());
        folder.borrow_mut().note(step);
        Ok(())
    };
    with_watcher(watcher, work)
}

/// Runs `work` with its step of this number failing. Also says whether it came to that step.
pub fn failing_at<R>(number: usize, work: impl FnOnce() -> R) -> (R, bool) {
    let steps = Rc::new(Cell::new(0));
    let counted = steps.clone();
    let watcher = move |_: Step| match counted.replace(counted.get() + 1) == number {
        true => Err(ErrorKind::StorageFull.into()),
        false => Ok(()),
    };
    (with_watcher(watcher, work), steps.get() > number)
}

fn with_watcher<R>(watcher: impl FnMut(Step) -> io::Result<()> + 'static, work: impl FnOnce() -> R) -> R {
    WATCHER.set(Some(Box::new(watcher)));
    let result = work();
    WATCHER.set(None);
    result
}
