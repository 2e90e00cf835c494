//! Files made by hand. The Python tests read those that the real libraries write.

mod binary;
mod hnswlib;
mod json;
mod tables;

use std::fs;

use nearhop::Key;
use nearhop_files::{Options, Reader, Result, Vectors};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

/// Everything in a file with this name and content, and all notes on it.
fn try_read(name: &str, content: impl AsRef<[u8]>, options: &Options) -> Result<Vectors> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    let mut reader = Reader::open(&path, options)?;
    let mut vectors = reader.take(usize::MAX)?;
    vectors.notes.extend_from_slice(reader.notes());
    Ok(vectors)
}

#[track_caller]
fn read(name: &str, content: impl AsRef<[u8]>) -> Vectors {
    try_read(name, content, &Options::default()).unwrap()
}

#[track_caller]
fn assert_refused(name: &str, content: impl AsRef<[u8]>, expected: &str) {
    let message = try_read(name, content, &Options::default()).unwrap_err().to_string();
    assert!(message.contains(name) && message.contains(expected), "{message:?} should say {expected:?}");
}

fn keys<K: Into<Key>>(keys: impl IntoIterator<Item = K>) -> Option<Vec<Key>> {
    Some(keys.into_iter().map(Into::into).collect())
}

fn random_values(count: usize) -> Vec<f32> {
    let mut rng = Pcg64::seed_from_u64(1);
    (0..count).map(|_| rng.random_range(-1.0..1.0)).collect()
}

/// Reads the file cut at each length and with bytes changed. Any answer but a panic will do.
fn survives_damage(name: &str, content: &[u8]) {
    let mut rng = Pcg64::seed_from_u64(2);
    for length in 0..content.len() {
        let mut changed = content.to_vec();
        changed[length] = if rng.random() { rng.random() } else { content[rng.random_range(0..content.len())] };
        for damaged in [&content[..length], &changed] {
            if let Ok(vectors) = try_read(name, damaged, &Options::default()) {
                assert_eq!(vectors.values.len(), vectors.len() * vectors.dim);
                assert!(vectors.keys.as_ref().is_none_or(|keys| keys.len() == vectors.len()));
            }
        }
    }
}
