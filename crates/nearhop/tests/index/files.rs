use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use nearhop::internal::replace_file;
use nearhop::{Effort, Error, Index, Metric, Settings, Storage};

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

#[test]
fn a_save_clears_the_files_of_killed_saves_and_no_others() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let index = build(Metric::L2, &[vec![1.0]]);
    fs::write(at(".nearhop-killed.tmp"), "torn").unwrap();
    fs::File::create(at(".nearhop-killed-at-once.tmp")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    fs::write(at(".nearhop-starting.tmp"), "").unwrap();
    fs::write(at("mine.tmp"), "kept").unwrap();
    replace_file(&at("slow"), |file| {
        file.write_all(b"under way")?;
        index.save(at("index")).map_err(std::io::Error::other)
    })
    .unwrap();
    let mut names: Vec<_> = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, [".nearhop-starting.tmp", "index", "mine.tmp", "slow"]);
}

#[cfg(unix)]
#[test]
fn a_dangling_link_is_followed_and_a_circle_of_links_refused() {
    use std::os::unix::fs::symlink;
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let index = build(Metric::L2, &[vec![1.0]]);
    fs::create_dir(at("store")).unwrap();
    symlink("store/next", at("link")).unwrap();
    symlink("../store/index", at("store/next")).unwrap();
    index.save(at("link")).unwrap();
    assert!(at("link").is_symlink() && at("store/next").is_symlink());
    assert_eq!(Index::load(at("store/index")).unwrap().len(), 1);
    symlink("circle", at("circle")).unwrap();
    assert!(index.save(at("circle")).is_err() && at("circle").is_symlink());
}

#[test]
fn a_section_from_a_later_release_is_refused_by_name() {
    let bytes = sample().0.to_bytes().unwrap();
    let (rest, footer) = bytes.split_last_chunk::<16>().unwrap();
    let (body, manifest) = rest.split_at(rest.len() - u32::from_le_bytes(*footer.first_chunk().unwrap()) as usize);
    let mut manifest: serde_json::Value = serde_json::from_slice(manifest).unwrap();
    let section = serde_json::json!({"name": "novelty", "offset": body.len(), "bytes": 0, "crc32": 0});
    manifest["sections"].as_array_mut().unwrap().push(section);
    let manifest = serde_json::to_vec(&manifest).unwrap();
    let sums = [manifest.len() as u32, crc32fast::hash(&manifest)].map(u32::to_le_bytes);
    let outcome = Index::from_bytes(&[body, &manifest, sums.as_flattened(), &footer[8..]].concat());
    assert!(outcome.unwrap_err().to_string().contains("\"novelty\", which only a later release can read"));
}
