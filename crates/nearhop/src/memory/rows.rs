use std::ptr::NonNull;

use bytemuck::Pod;
use memmap2::MmapMut;

use super::line::Line;
use crate::base::{Error, Result, Workers, affordable};

/// Tables from this size up get pages of their own, which can be huge and can grow without a copy.
const HUGE_PAGE: usize = 2 << 20;

/// A growing table of equally wide rows that starts on a cache line. New rows are zero.
pub struct Rows<T> {
    memory: Memory,
    /// The start of `memory`, kept so that reading a row needs no branch on its kind.
    start: NonNull<T>,
    width: usize,
    /// The items in use; they lie within `memory`.
    items: usize,
}

enum Memory {
    Heap(Vec<Line>),
    Pages(MmapMut),
}

// SAFETY: `start` points into `memory`, which the table owns, and is written through only with `&mut self`.
unsafe impl<T: Pod> Send for Rows<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Sync for Rows<T> {}

impl<T: Pod> Rows<T> {
    pub fn new(width: usize) -> Self {
        Self { memory: Memory::Heap(Vec::new()), start: NonNull::<Line>::dangling().cast(), width, items: 0 }
    }

    pub fn zeroed(width: usize, rows: usize) -> Result<Self> {
        let mut table = Self::new(width);
        table.grow(rows)?;
        Ok(table)
    }

    /// A table of just these of its rows.
    pub fn select(&self, rows: &[u32]) -> Result<Self> {
        let mut table = Self::zeroed(self.width, rows.len())?;
        rows.iter().zip(0..).for_each(|(&row, to)| table.row_mut(to).copy_from_slice(self.row(row)));
        Ok(table)
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn len(&self) -> usize {
        self.items / self.width
    }

    pub fn bytes(&self) -> usize {
        self.items * size_of::<T>()
    }

    /// Makes room for `rows` rows. Pages that are never written cost no memory.
    pub fn reserve(&mut self, rows: usize) -> Result<()> {
        let needed = rows * self.width * size_of::<T>();
        let held = self.memory.bytes().len();
        if needed <= held {
            return Ok(());
        }
        let bytes = affordable(needed, held, 1)?;
        let grown = self.memory.grow(bytes);
        self.start = NonNull::from(self.memory.bytes()).cast();
        grown.map_err(|_| Error::OutOfMemory { added: 0 })
    }

    /// Has the system provide the pages for `more` rows, within the room that is reserved. All threads share that work,
    /// which the first write to each page would otherwise do alone.
    pub fn populate(&self, more: usize, workers: &Workers) -> Result<()> {
        #[cfg(target_os = "linux")]
        if let Memory::Pages(pages) = &self.memory {
            let end = pages.len().min(self.bytes() + more * self.width * size_of::<T>());
            // Only a hint: an old kernel refuses it.
            let populate = |page| pages.advise_range(memmap2::Advice::PopulateWrite, page * HUGE_PAGE, HUGE_PAGE);
            workers.try_map(self.bytes().div_ceil(HUGE_PAGE)..end / HUGE_PAGE, populate)?;
        }
        let _ = (more, workers);
        Ok(())
    }

    /// Grows to at least `rows` rows.
    pub fn grow(&mut self, rows: usize) -> Result<()> {
        self.reserve(rows)?;
        self.items = self.items.max(rows * self.width);
        Ok(())
    }

    #[inline(always)]
    pub fn all(&self) -> &[T] {
        const { assert!(align_of::<T>() <= align_of::<Line>()) };
        // SAFETY: `items` values lie within `memory`, which is aligned and initialised, and any bytes are a `T`.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.items) }
    }

    #[inline(always)]
    pub fn all_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `all`, and `&mut self` makes the borrow unique.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.items) }
    }

    #[inline(always)]
    pub fn row(&self, row: u32) -> &[T] {
        &self.all()[row as usize * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: u32) -> &mut [T] {
        let width = self.width;
        &mut self.all_mut()[row as usize * width..][..width]
    }
}

impl Memory {
    fn bytes(&mut self) -> &mut [u8] {
        match self {
            Memory::Heap(lines) => bytemuck::cast_slice_mut(lines),
            Memory::Pages(pages) => pages,
        }
    }

    fn grow(&mut self, bytes: usize) -> std::io::Result<()> {
        let whole_pages = bytes.next_multiple_of(HUGE_PAGE);
        match self {
            Memory::Heap(lines) if bytes < HUGE_PAGE => {
                lines.try_reserve_exact(bytes.div_ceil(64) - lines.len())?;
                lines.resize(bytes.div_ceil(64), Line::ZERO);
            }
            #[cfg(target_os = "linux")]
            // SAFETY: the map is anonymous, so no file is too short for it, and nothing borrows it.
            Memory::Pages(pages) => unsafe { pages.remap(whole_pages, memmap2::RemapOptions::new().may_move(true))? },
            _ => {
                let mut pages = MmapMut::map_anon(whole_pages)?;
                // Only a hint: a kernel without huge pages refuses it.
                #[cfg(target_os = "linux")]
                let _ = pages.advise(memmap2::Advice::HugePage);
                let old = self.bytes();
                pages[..old.len()].copy_from_slice(old);
                *self = Memory::Pages(pages);
            }
        }
        Ok(())
    }
}
