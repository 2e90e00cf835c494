//! Loads arbitrary bytes as an index, and uses whatever loads.
#![no_main]

mod exercise;

use exercise::exercise;
use nearhop::Index;
use serde_json::Value;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Index::from_bytes(bytes);
    if let Some(index) = resealed(bytes).and_then(|bytes| Index::from_bytes(&bytes).ok()) {
        exercise(&index);
    }
});

/// The same file with right checksums, so that mutations reach the code behind them.
fn resealed(bytes: &[u8]) -> Option<Vec<u8>> {
    let (rest, footer) = bytes.split_last_chunk::<16>()?;
    let (body, manifest) = rest.split_at(rest.len().checked_sub(u32::from_le_bytes(*footer.first_chunk()?) as usize)?);
    let mut manifest: Value = serde_json::from_slice(manifest).ok()?;
    for section in manifest.get_mut("sections")?.as_array_mut()? {
        let number = |name: &str| usize::try_from(section.get(name)?.as_u64()?).ok();
        let padded = body.get(number("offset")?..)?.get(..number("bytes")?.checked_next_multiple_of(64)?)?;
        *section.get_mut("crc32")? = crc32fast::hash(padded).into();
    }
    let manifest = serde_json::to_vec(&manifest).ok()?;
    let len = (manifest.len() as u32).to_le_bytes();
    let crc = crc32fast::hash(&manifest).to_le_bytes();
    Some([body, &manifest, &len, &crc, &footer[8..]].concat())
}
