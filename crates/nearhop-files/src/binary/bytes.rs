use std::io::{self, Read};

/// The next `N` bytes, for `from_le_bytes`.
pub fn take<const N: usize>(reader: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes)?;
    Ok(bytes)
}
