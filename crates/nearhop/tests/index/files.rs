use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use nearhop::{Effort, Error, Index, Key, Metric, Settings, Storage, replace_file};

use crate::common::*;

fn sample() -> (Index, Vectors) {
    let (data, queries) = Random::new(1).embeddings(3000, 30, 40);
    (build(Metric::Cosine, &data), queries)
}

#[test]
fn a_file_carries_everything() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let (data, queries) = Random::new(1).embeddings(3000, 30, 40);
    for storage in [Storage::F32, Storage::F16, Storage::I8] {
        let settings = Settings {
            m: Some(9),
            ef_construction: 50,
            recall: 0.9,
            storage,
            seed: 7,
            ..Settings::new(40, Metric::Ip)
        };
        let index = build_with(settings.clone(), &data);
        index.set_metadata([("model".into(), "naïve \"one\"".into())].into()).unwrap();
        index.save(&path).unwrap();
        for loaded in [Index::load(&path).unwrap(), Index::load_mapped(&path).unwrap()] {
            assert_eq!((loaded.settings(), loaded.metadata()), (settings.clone(), index.metadata()));
            assert_eq!(search(&loaded, &queries, 10, Effort::Ef(20)), search(&index, &queries, 10, Effort::Ef(20)));
            assert_eq!(loaded.to_bytes().unwrap(), fs::read(&path).unwrap());
        }
    }
}

#[test]
fn any_damage_is_refused() {
    let refused = |bytes: &[u8]| matches!(Index::from_bytes(bytes), Err(Error::Corrupt(_)));
    let small = build(Metric::L2, &Random::new(2).gaussian(3, 3)).to_bytes().unwrap();
    let large = sample().0.to_bytes().unwrap();
    for (mut bytes, step) in [(small, 1), (large, 4093)] {
        for at in (0..bytes.len()).step_by(step) {
            bytes[at] ^= 1 << (at % 8);
            assert!(refused(&bytes), "a flip at {at}");
            bytes[at] ^= 1 << (at % 8);
            assert!(refused(&bytes[..at]), "a cut at {at}");
        }
        assert!(!refused(&bytes) && refused(&[&bytes[..], &[0]].concat()) && refused(&bytes.repeat(2)));
    }
    assert!(refused(b"\x93NUMPY and so on"));
}

#[test]
fn a_mapped_file_is_verified_as_it_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let (index, queries) = sample();
    let mut bytes = index.to_bytes().unwrap();
    bytes[200_000..204_096].fill(0);
    fs::write(&path, bytes).unwrap();
    let corrupt = |outcome: nearhop::Result<()>| matches!(outcome, Err(Error::Corrupt(_)));
    let open = || Index::load_mapped(&path).unwrap();
    assert!(corrupt(open().search(&queries.concat(), 3000).map(drop)) && corrupt(open().get(&index.keys()).map(drop)));
    assert!(corrupt(open().check()) && corrupt(open().add(&queries[0]).map(drop)) && corrupt(open().save(&path)));
}

#[test]
fn a_mapped_index_survives_being_saved_over_and_changed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let (index, queries) = sample();
    index.save(&path).unwrap();
    let mapped = Index::load_mapped(&path).unwrap();
    assert_eq!(mapped.stats().memory.vectors, 0);
    mapped.save(&path).unwrap();
    Index::new(2, Metric::L2).unwrap().save(&path).unwrap();
    assert_eq!(mapped.get(&keys(0..3000)).unwrap(), index.get(&keys(0..3000)).unwrap());
    for index in [&index, &mapped] {
        index.add(&queries.concat()).unwrap();
    }
    assert!(mapped.to_bytes().unwrap() == index.to_bytes().unwrap(), "it goes on as the original does");
}

#[test]
fn a_failed_save_leaves_the_old_file_and_no_litter() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    fs::write(&path, "old").unwrap();
    let outcome = replace_file(&path, |file| file.write_all(b"new").and(Err(std::io::ErrorKind::StorageFull.into())));
    assert!(
        outcome.is_err() && fs::read(&path).unwrap() == b"old" && fs::read_dir(folder.path()).unwrap().count() == 1
    );
    assert!(matches!(sample().0.save(folder.path().join("missing/index")), Err(Error::Io(_))));
}

#[cfg(unix)]
#[test]
fn saving_keeps_permissions_and_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    let link = folder.path().join("link");
    fs::write(&path, "old").unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&path, &link).unwrap();
    build(Metric::L2, &[vec![1.0]]).save(&link).unwrap();
    assert!(link.is_symlink() && Index::load(&path).unwrap().len() == 1);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
}

/// The test runs itself as a child that saves for ever, and kills it.
#[test]
fn a_kill_during_a_save_leaves_a_whole_file() {
    if let Ok(path) = std::env::var("NEARHOP_TEST_SAVE_FOREVER") {
        let index = build(Metric::L2, &Random::new(3).gaussian(100, 8000));
        loop {
            index.save(&path).unwrap();
            println!("saved");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    for delay in [0, 300, 1000, 3000] {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["a_kill_during_a_save", "--nocapture"])
            .env("NEARHOP_TEST_SAVE_FOREVER", &path)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().ends_with("saved")));
        std::thread::sleep(std::time::Duration::from_micros(delay));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(Index::load(&path).unwrap().len(), 100);
    }
}

/// Saved indexes must open in every later release. The fixture holds `i → fixture_row(i)` for `i` below 1,100, with
/// row 0 again under the key "copy".
#[test]
fn format_version_1_opens() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/version-1.index");
    for index in [Index::load(path).unwrap(), Index::load_mapped(path).unwrap()] {
        index.check().unwrap();
        assert_eq!((index.len(), index.metadata()["model"].as_str()), (1101, "fixture"));
        let rows: Vectors = (0..1100).map(fixture_row).collect();
        let names: Vec<Key> = (0..1100).map(|row| Key::from(row.to_string())).collect();
        assert_eq!(index.get(&names).unwrap(), rows.concat());
        let found = search(&index, &rows, 1, Effort::Ef(64));
        assert!(found.keys.iter().zip(&names).filter(|(found, name)| found == name).count() > 1090);
        assert!(found.work.exact_distances < found.work.code_scores / 4, "the saved codes still serve");
        assert_eq!(search(&index, &rows[..1], 2, Effort::Target).keys, [Key::from("0"), Key::from("copy")]);
    }
}

fn fixture_row(row: usize) -> Vec<f32> {
    (1..=17).map(|at| ((row + 1) * (at * at * at + 7) % 1103) as f32 / 8.0).collect()
}
