//! An index that lives on disk. Power cuts and failing disks are simulated in `src/index/crash_tests.rs`.

use std::fs;
use std::ops::ControlFlow::{Break, Continue};
use std::path::{Path, PathBuf};

use nearhop::{Add, AttributeTable, Effort, Error, Index, Key, Metric, Open, Settings, Value};
use tempfile::TempDir;

use crate::common::*;

const DIM: usize = 32;

fn place() -> (TempDir, PathBuf, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let [path, log] = ["index", "index-log"].map(|name| folder.path().join(name));
    (folder, path, log)
}

fn open(path: &Path, mmap: bool) -> Index {
    Index::open_with(path, Open { settings: Some(Settings::new(DIM, Metric::L2)), mmap, ..Open::default() }).unwrap()
}

fn message<T: std::fmt::Debug>(outcome: nearhop::Result<T>) -> String {
    outcome.unwrap_err().to_string()
}

#[test]
fn followers_end_with_the_very_index_that_the_writers_have() {
    let (_folder, path, _) = place();
    let (rows, queries) = Random::new(1).embeddings(6000, 20, DIM);
    let handles = [false, true, false, true].map(|mmap| open(&path, mmap));
    let in_memory = Index::new(DIM, Metric::L2).unwrap();
    for (round, part) in rows.chunks(150).enumerate() {
        for index in [&handles[round % 2], &in_memory] {
            let added = index.add(&part.concat()).unwrap();
            index.remove(&added[..40]).unwrap();
        }
        if round % 7 == 6 {
            handles[0].checkpoint().unwrap();
        }
        assert_eq!(handles[2 + round % 2].len(), in_memory.len());
    }
    let expected = search(&Index::load(&path).unwrap(), &queries, 10, Effort::Ef(20));
    for index in &handles {
        index.check().unwrap();
        assert_eq!(search(index, &queries, 10, Effort::Ef(20)), expected);
        assert_eq!(index.get(&in_memory.keys()).unwrap(), in_memory.get(&in_memory.keys()).unwrap());
    }
    let mapped = handles[3].stats();
    assert!(mapped.mapped && mapped.memory.vectors < in_memory.stats().memory.vectors / 4);
}

#[test]
fn a_small_change_leaves_the_file_alone_and_a_large_load_is_not_logged() {
    let (_folder, path, log) = place();
    let settings = Some(Settings::new(2048, Metric::L2));
    let index = Index::open_with(&path, Open { settings, ..Open::default() }).unwrap();
    let mut random = Random::new(2);
    index.add(&random.gaussian(1100, 2048).concat()).unwrap();
    assert!(!log.exists());
    let before = fs::read(&path).unwrap();
    index.add(&random.gaussian(1, 2048).concat()).unwrap();
    index.close().unwrap();
    let changed = before.iter().zip(fs::read(&path).unwrap()).filter(|(old, new)| *old != new).count();
    assert!(changed == 1 && fs::metadata(&log).unwrap().len() < 20_000);
    assert_eq!((Index::load(&path).unwrap().len(), index.len()), (1101, 0));
    assert_eq!(message(index.search(&[0.0; 2048], 1)), "the index is closed");
}

#[test]
fn a_checkpoint_leaves_nothing_that_was_removed() {
    let (folder, path, _) = place();
    let index = open(&path, true);
    let rows = Random::new(3).gaussian(600, DIM);
    let names: Vec<Key> = (0..600).map(|row| Key::from(format!("key {row} ends"))).collect();
    let mut table = AttributeTable::default();
    (0..600)
        .for_each(|row| table.push([("text", Value::from(format!("secret {row} ").repeat(row % 20 + 1)))]).unwrap());
    index.add_with(&rows.concat(), Add { keys: Some(&names), attributes: Some(&table), ..Add::default() }).unwrap();
    let is_on_disk = |row: usize| {
        let files = fs::read_dir(&folder).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
        let bytes = files.collect::<Vec<_>>().concat();
        let vector: Vec<u8> = rows[row].iter().flat_map(|value| value.to_le_bytes()).collect();
        [vector, format!("key {row} ends").into(), format!("secret {row} ").into()]
            .map(|trace| bytes.windows(trace.len()).any(|window| window == trace))
    };
    for row in [500, 519] {
        index.remove(&names[row..=row]).unwrap();
        assert_eq!(is_on_disk(row), [true; 3]);
        index.checkpoint().unwrap();
        assert_eq!(is_on_disk(row), [false; 3]);
    }
    assert_eq!(Index::load(&path).unwrap().len(), 598);
}

#[test]
fn a_log_that_is_damaged_missing_or_foreign_is_an_error_that_names_it() {
    let [(_folder, path, log), (_other_folder, other, other_log)] = [place(), place()];
    for (path, seed) in [(&path, 4), (&other, 5)] {
        let index = open(path, false);
        let rows = Random::new(seed).gaussian(4, DIM);
        index.add(&rows[0]).unwrap();
        index.checkpoint().unwrap();
        rows[1..].iter().for_each(|row| drop(index.add(row).unwrap()));
        index.close().unwrap();
    }
    let whole = fs::read(&log).unwrap();
    let keys = Index::load(&path).unwrap().keys();
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        fs::write(&log, damaged).unwrap();
        match Index::load(&path) {
            Ok(index) => assert_eq!(index.keys(), keys, "byte {at} is padding, or ends the log"),
            Err(error) => assert!(matches!(error, Error::Corrupt(_)) && error.to_string().contains("index-log")),
        }
    }
    fs::copy(other_log, &log).unwrap();
    assert!(message(Index::open(&path)).contains("belongs to another index"));
    fs::remove_file(&log).unwrap();
    assert!(message(Index::open(&path)).contains("index-log, is missing"));
    assert!(message(Index::from_bytes(&fs::read(&path).unwrap())).contains("in a log"));
}

#[test]
fn a_save_over_an_open_index_loses_no_commit_silently() {
    let (folder, path, log) = place();
    let rows = Random::new(6).gaussian(5, DIM);
    let index = open(&path, false);
    index.add(&rows[0]).unwrap();
    let copy = Index::load(&path).unwrap();
    copy.save(folder.path().join("backup")).unwrap();
    index.add(&rows[1]).unwrap();
    for _ in 0..2 {
        assert!(message(copy.save(&path)).contains("would lose those changes"));
        index.checkpoint().unwrap();
    }

    index.add(&rows[2]).unwrap();
    let stale_log = fs::read(&log).unwrap();
    let replacement = build(Metric::L2, &rows[3..4]);
    replacement.save(&path).unwrap();
    fs::write(&log, stale_log).unwrap();
    index.add(&rows[4]).unwrap();
    assert_eq!(Index::load(&path).unwrap().get(&keys(0..2)).unwrap(), rows[3..].concat());
    assert!(message(replacement.save(&path)).contains("would lose those changes"));

    Index::new(DIM + 1, Metric::L2).unwrap().save(&path).unwrap();
    assert!(message(index.add(&rows[0])).contains("open it again"));
}

#[test]
fn a_reader_makes_a_backup_and_changes_nothing() {
    let (folder, path, log) = place();
    let writer = open(&path, false);
    let added = writer.add(&Random::new(7).gaussian(700, DIM).concat()).unwrap();
    writer.remove(&added[..3]).unwrap();
    let logged = fs::read(&log).unwrap();
    let reader = Index::open_with(&path, Open { readonly: true, ..Open::default() }).unwrap();
    let backup = folder.path().join("backup");
    reader.save(&backup).unwrap();
    assert_eq!(Index::from_bytes(&fs::read(backup).unwrap()).unwrap().keys(), added[3..]);
    for refused in
        [reader.remove(&added).map(drop), reader.checkpoint(), reader.save(&path), reader.transaction(|| Ok(()))]
    {
        assert!(message(refused).contains("read-only"));
    }
    reader.close().unwrap();
    assert!(fs::read(&log).unwrap() == logged);
}

#[test]
fn a_backup_made_of_hard_links_does_not_change() {
    let (folder, path, _) = place();
    build(Metric::L2, &Random::new(8).gaussian(3, DIM)).save(&path).unwrap();
    let backup = folder.path().join("backup");
    fs::hard_link(&path, &backup).unwrap();
    open(&path, false).remove(&keys(0..1)).unwrap();
    assert_eq!([path, backup].map(|path| Index::load(path).unwrap().len()), [2, 3]);
}

#[test]
fn other_settings_and_other_files_are_refused() {
    let (folder, path, log) = place();
    assert!(matches!(Index::open(&path), Err(Error::Io(_))) && Index::open(&folder).is_err());
    let index = open(&path, false);
    let other = Open { settings: Some(Settings::new(DIM, Metric::Ip)), ..Open::default() };
    assert_eq!(message(Index::open_with(&path, other.clone())), "the index was made with metric l2, not metric ip");
    fs::write(&log, "the user's own notes").unwrap();
    assert!(message(index.add(&[0.5; DIM])).contains("in the way") && index.is_empty());
    assert!(message(Index::open_with(&log, other)).contains("not a nearhop index"));
    assert_eq!(fs::read(&log).unwrap(), b"the user's own notes");
}

#[test]
fn an_add_that_is_stopped_leaves_nothing() {
    let (_folder, path, _) = place();
    let index = open(&path, false);
    let rows = Random::new(9).gaussian(3000, DIM);
    index.add(&rows[0]).unwrap();
    let progress = &mut |done, _| if done > 1000 { Break(()) } else { Continue(()) };
    let stopped = index.add_with(&rows.concat(), Add { progress: Some(progress), ..Add::default() });
    assert!(matches!(stopped, Err(Error::Interrupted { added: 0 })));
    assert_eq!((index.len(), index.add(&rows[1]).unwrap()), (1, keys(1..2)));
}
