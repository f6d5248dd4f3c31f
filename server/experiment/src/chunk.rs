//! The framing of the file: its header, and the head of each chunk.

/// The version that this release writes. It reads this one and every earlier one.
pub const FORMAT_VERSION: u32 = 1;
pub const EXTENSION: &str = "dlight";

pub(crate) const MAGIC: [u8; 8] = *b"\x89DLIGHT\n";
pub(crate) const HEADER_SIZE: usize = MAGIC.len() + 4;
/// The most bytes in one chunk, stored or expanded.
pub(crate) const CHUNK_LIMIT: usize = 64 << 20;

/// Precedes a chunk's bytes. It has a checksum of its own, so that a damaged size is not taken for a
/// chunk still being written.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Head {
    pub stored: u32,
    pub expanded: u32,
    pub checksum: u32,
}

impl Head {
    pub const SIZE: usize = 16;

    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = [self.stored, self.expanded, self.checksum].map(u32::to_le_bytes).concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8; Self::SIZE]) -> Option<Self> {
        let word = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]);
        let head = Self { stored: word(0), expanded: word(1), checksum: word(2) };
        (head.to_bytes() == bytes && head.stored.max(head.expanded) as usize <= CHUNK_LIMIT).then_some(head)
    }
}
