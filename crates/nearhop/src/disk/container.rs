//! The frame of the file: a header, named sections, a manifest and a footer, with every byte under a checksum.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use bytemuck::Pod;
use crc32fast::Hasher;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::base::{Error, Result, require_memory, verify};
use crate::memory::{BLOCK, Rows};

/// What an index file starts with.
pub const MAGIC: [u8; 8] = *b"NEARHOP\n";
/// The newest that this release reads. A file has the oldest version that can hold it.
const VERSION: u32 = 3;
/// The byte of the header that says whether a log goes with the file, and its value if one does. It is the only byte
/// that is ever changed in place, and one byte cannot be torn.
pub const MARK_OFFSET: u64 = 12;
pub const MARK: u8 = 0xff;
/// The header's size, and what every section is padded to, so that a mapped table starts on a cache line.
pub const ALIGNMENT: usize = 64;
/// The manifest's length and checksum, then the magic again.
const FOOTER: usize = 16;
const MAX_MANIFEST: u64 = 16 << 20;
/// What a byte of the manifest may come to once it is parsed.
const PARSED_BYTES: usize = 16;
/// The bytes read or written at a time, which are checksummed while they are in cache.
const CHUNK: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Manifest<D> {
    index: D,
    sections: Vec<Section>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Section {
    name: String,
    pub offset: u64,
    /// Without the padding.
    pub bytes: u64,
    /// With the padding.
    crc32: u32,
}

fn header(version: u32) -> [u8; ALIGNMENT] {
    let mut header = [0; ALIGNMENT];
    header[..8].copy_from_slice(&MAGIC);
    header[8..12].copy_from_slice(&version.to_le_bytes());
    header
}

fn padding(bytes: u64) -> usize {
    (bytes.wrapping_neg() % ALIGNMENT as u64) as usize
}

/// Passes bytes on, and keeps their count and checksum.
struct Checksummed<W> {
    out: W,
    position: u64,
    crc: Hasher,
}

impl<W: Write> Write for Checksummed<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.crc.update(&bytes[..written]);
        self.position += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct SectionWriter<W: Write> {
    out: BufWriter<Checksummed<W>>,
    sections: Vec<Section>,
}

impl<W: Write> SectionWriter<W> {
    pub fn new(mut out: W, version: u32) -> io::Result<Self> {
        out.write_all(&header(version))?;
        let checksummed = Checksummed { out, position: ALIGNMENT as u64, crc: Hasher::new() };
        Ok(Self { out: BufWriter::with_capacity(CHUNK, checksummed), sections: Vec::new() })
    }

    /// Writes a section that consists of `parts`.
    pub fn section<T: Pod>(&mut self, name: &str, parts: impl IntoIterator<Item = impl AsRef<[T]>>) -> io::Result<()> {
        let offset = self.out.get_ref().position;
        let mut bytes = 0;
        for part in parts {
            self.out.write_all(bytemuck::cast_slice(part.as_ref()))?;
            bytes += size_of_val(part.as_ref()) as u64;
        }
        self.out.write_all(&[0; ALIGNMENT][..padding(bytes)])?;
        self.out.flush()?;
        let crc32 = std::mem::take(&mut self.out.get_mut().crc).finalize();
        self.sections.push(Section { name: name.into(), offset, bytes, crc32 });
        Ok(())
    }

    /// Writes a section that can be mapped, and another with a checksum for each block of it.
    pub fn mappable_section<'a>(
        &mut self,
        name: &str,
        checksums: &str,
        parts: impl Iterator<Item = &'a [u8]>,
    ) -> io::Result<()> {
        let mut blocks = BlockChecksums::default();
        self.section(name, parts.inspect(|part| blocks.update(part)))?;
        self.section(checksums, [blocks.finish()])
    }

    pub fn finish(mut self, index: impl Serialize) -> io::Result<()> {
        let manifest = serde_json::to_vec(&Manifest { index, sections: self.sections })?;
        let len = (manifest.len() as u32).to_le_bytes();
        let crc = crc32fast::hash(&manifest).to_le_bytes();
        self.out.write_all(&[&manifest[..], &len, &crc, &MAGIC].concat())?;
        self.out.flush()
    }
}

/// A checksum for each block of a stream, by which a mapped file is verified as it is read.
#[derive(Default)]
struct BlockChecksums {
    done: Vec<u32>,
    current: Hasher,
    filled: usize,
}

impl BlockChecksums {
    fn update(&mut self, mut bytes: &[u8]) {
        while let Some((last, rest)) = bytes.split_at_checked(BLOCK - self.filled) {
            self.current.update(last);
            self.done.push(std::mem::take(&mut self.current).finalize());
            bytes = rest;
            self.filled = 0;
        }
        self.current.update(bytes);
        self.filled += bytes.len();
    }

    fn finish(mut self) -> Vec<u32> {
        self.done.extend((self.filled > 0).then(|| self.current.finalize()));
        self.done
    }
}

/// Hands out a file's sections by name, so that a later release can look for one that earlier files lack.
///
/// Nothing is allocated for a section until its size is known to be in the file.
pub struct SectionReader<R> {
    source: R,
    sections: Vec<Section>,
    /// Whether a log goes with the file.
    pub is_marked: bool,
    /// The length and checksum of the manifest, which covers all the rest.
    pub fingerprint: u64,
}

impl<R: Read + Seek> SectionReader<R> {
    /// Verifies the frame, and returns the description that the manifest holds.
    pub fn open<D: DeserializeOwned>(mut source: R) -> Result<(Self, D)> {
        let mut start = Vec::new();
        source.rewind()?;
        source.by_ref().take(ALIGNMENT as u64).read_to_end(&mut start)?;
        if !start.starts_with(&MAGIC) {
            let problem = if start.is_empty() { "the file is empty" } else { "it does not start as one does" };
            return Err(Error::Corrupt(format!("this is not a nearhop index: {problem}")));
        }
        let len = source.seek(SeekFrom::End(0))?;
        verify!(start.len() == ALIGNMENT && len >= (ALIGNMENT + FOOTER) as u64, "the file is cut short");
        let version: u32 = bytemuck::pod_read_unaligned(&start[8..12]);
        if version > VERSION {
            return Err(Error::Corrupt(format!(
                "the index has format version {version}, and this release reads up to {VERSION}"
            )));
        }
        let is_marked = start[MARK_OFFSET as usize] == MARK;
        if is_marked {
            start[MARK_OFFSET as usize] = 0;
        }
        verify!(version > 0 && start == header(version), "its header is wrong");

        let mut footer = [0u32; FOOTER / 4];
        let end = len - FOOTER as u64;
        source.seek(SeekFrom::Start(end))?;
        source.read_exact(bytemuck::cast_slice_mut(&mut footer))?;
        verify!(
            bytemuck::cast_slice::<_, u8>(&footer[2..]) == MAGIC,
            "the file is cut short or has bytes after its end"
        );
        verify!(u64::from(footer[0]) <= end.min(MAX_MANIFEST), "its footer is wrong");
        require_memory(PARSED_BYTES * footer[0] as usize)?;
        let mut text = vec![0; footer[0] as usize];
        let body = end - u64::from(footer[0]);
        source.seek(SeekFrom::Start(body))?;
        source.read_exact(&mut text)?;
        verify!(crc32fast::hash(&text) == footer[1], "its manifest does not match its checksum");
        let Manifest { index, sections } =
            serde_json::from_slice(&text).map_err(|error| Error::corrupt(format!("its manifest is wrong: {error}")))?;

        let mut position = ALIGNMENT as u64;
        for section in &sections {
            verify!(
                section.offset == position && section.bytes <= body.saturating_sub(position),
                "its sections do not fit in the file"
            );
            position += section.bytes + padding(section.bytes) as u64;
        }
        verify!(position == body, "its sections do not fill the file");
        let fingerprint = bytemuck::cast([footer[0], footer[1]]);
        Ok((Self { source, sections, is_marked, fingerprint }, index))
    }

    fn position(&self, name: &str) -> Result<usize> {
        let at = self.sections.iter().position(|section| section.name == name);
        at.ok_or_else(|| Error::corrupt(format!("its section {name} is missing")))
    }

    pub fn has(&self, name: &str) -> bool {
        self.position(name).is_ok()
    }

    pub fn bytes_of(&self, name: &str) -> Result<usize> {
        self.position(name).map(|at| self.sections[at].bytes as usize)
    }

    /// The first unread section of this name, which must hold whole items of `item_bytes`, `count` of them if given.
    pub fn take(&mut self, name: &str, item_bytes: usize, count: Option<usize>) -> Result<Section> {
        let section = self.sections.remove(self.position(name)?);
        let items = section.bytes / item_bytes as u64;
        let fits = section.bytes.is_multiple_of(item_bytes as u64) && count.is_none_or(|count| items == count as u64);
        verify!(fits && usize::try_from(section.bytes).is_ok(), "its section {name} has the wrong size");
        Ok(section)
    }

    pub fn list<T: Pod>(&mut self, name: &str, count: Option<usize>) -> Result<Vec<T>> {
        let section = self.take(name, size_of::<T>(), count)?;
        require_memory(section.bytes as usize)?;
        let mut items = bytemuck::zeroed_vec(section.bytes as usize / size_of::<T>());
        self.fill(&section, bytemuck::cast_slice_mut(&mut items))?;
        Ok(items)
    }

    pub fn table<T: Pod>(&mut self, name: &str, width: usize, rows: usize) -> Result<Rows<T>> {
        let section = self.take(name, width * size_of::<T>(), Some(rows))?;
        let mut table = Rows::zeroed(width, rows)?;
        self.fill(&section, bytemuck::cast_slice_mut(table.all_mut()))?;
        Ok(table)
    }

    fn fill(&mut self, section: &Section, bytes: &mut [u8]) -> Result<()> {
        self.source.seek(SeekFrom::Start(section.offset))?;
        let mut crc = Hasher::new();
        let mut pad = [0; ALIGNMENT];
        for chunk in bytes.chunks_mut(CHUNK).chain([&mut pad[..padding(section.bytes)]]) {
            self.source.read_exact(chunk)?;
            crc.update(chunk);
        }
        verify!(crc.finalize() == section.crc32, "its section {} does not match its checksum", section.name);
        Ok(())
    }

    /// Fails if a section is left, since saving the index again would lose it.
    pub fn finish(self) -> Result<()> {
        let Some(Section { name, .. }) = self.sections.first() else { return Ok(()) };
        Err(Error::Corrupt(format!("the index has a section {name:?}, which only a later release can read")))
    }
}
