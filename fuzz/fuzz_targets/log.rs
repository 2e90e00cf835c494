//! Takes arbitrary bytes as the log of a sound index file, and uses whatever loads.
#![no_main]

mod exercise;

use std::fs;

use exercise::exercise;
use nearhop::Index;

const FILE: &[u8] = include_bytes!("../../crates/nearhop/tests/version-3/logged.nearhop");
const LOG: &[u8] = include_bytes!("../../crates/nearhop/tests/version-3/logged.nearhop-log");
/// Of the log's head, and of a record's header.
const HEAD_BYTES: usize = 32;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    fs::write(&path, FILE).unwrap();
    for log in [bytes, &resealed(bytes)] {
        fs::write(folder.path().join("index-log"), log).unwrap();
        let loaded = if bytes.len().is_multiple_of(2) { Index::load(&path) } else { Index::load_mapped(&path) };
        let _ = loaded.inspect(exercise);
    }
});

/// The same records with right frames, so that mutations reach the code behind them.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    let mut log = LOG[..HEAD_BYTES].to_vec();
    let mut rest = bytes.get(HEAD_BYTES..).unwrap_or_default();
    while let Some((header, body)) = rest.split_first_chunk::<HEAD_BYTES>() {
        let [_, len, id, _] = header.as_chunks::<8>().0 else { break };
        let entries = &body[..body.len().min(u64::from_le_bytes(*len) as usize)];
        let [offset, len] = [log.len(), entries.len()].map(|number| (number as u64).to_le_bytes());
        let fields = [&offset[..], &len, id, &crc32fast::hash(entries).to_le_bytes()].concat();
        let crc = crc32fast::hash(&[&LOG[HEAD_BYTES - 8..HEAD_BYTES], &fields].concat());
        log.extend([&fields[..], &crc.to_le_bytes(), entries].concat());
        log.resize(log.len().next_multiple_of(8), 0);
        log.extend(id);
        rest = body.get(entries.len().next_multiple_of(8) + 8..).unwrap_or_default();
    }
    log
}
