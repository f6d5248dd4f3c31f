//! Reads perf maps and jitdumps as they are written, in pieces of any size.

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    PerfMap,
    Jitdump,
}

#[derive(Debug, PartialEq)]
pub(super) enum Entry {
    Code { start: u64, size: u64, name: String, positions: Vec<Position> },
    Moved { from: u64, to: u64 },
}

/// The place in the source of the code from `offset` on.
#[derive(Debug, PartialEq)]
pub(super) struct Position {
    pub offset: u64,
    pub line: u32,
    pub column: u32,
    /// Node 20 often writes other bytes in place of the path, as many as it has.
    pub path: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Listing {
    /// The start of a line or record that is not whole yet.
    pending: Vec<u8>,
    /// The body of the record that gives the next code's positions.
    positions: Vec<u8>,
    is_damaged: bool,
}

/// No line or record is longer.
pub(super) const SIZE_LIMIT: usize = 64 << 20;

const LOAD: u32 = 0;
const MOVE: u32 = 1;
const DEBUG_INFO: u32 = 2;
const MAGIC: u32 = u32::from_be_bytes(*b"JiTD");
/// V8 gives positions as they would be in the ELF file that `perf inject` makes, after its header.
const ELF_HEADER_SIZE: u64 = 64;

impl Listing {
    /// The entries that these bytes complete. `None`, once, if they make no sense.
    pub fn read(&mut self, format: Format, bytes: &[u8]) -> Option<Vec<Entry>> {
        let (mut entries, mut pending) = (vec![], std::mem::take(&mut self.pending));
        if self.is_damaged {
            return Some(entries);
        }
        pending.extend(bytes);
        let used = match format {
            Format::PerfMap => {
                let whole = bytes.iter().rposition(|&byte| byte == b'\n');
                let whole = whole.map_or(0, |last| pending.len() - bytes.len() + last + 1);
                entries.extend(String::from_utf8_lossy(&pending[..whole]).lines().filter_map(line));
                Some(whole)
            }
            Format::Jitdump => self.records(&pending, &mut entries),
        };
        let used = used.filter(|used| pending.len() - used <= SIZE_LIMIT);
        self.is_damaged = used.is_none();
        pending.drain(..used?);
        self.pending = pending;
        Some(entries)
    }

    /// Returns how many bytes the whole records take.
    fn records(&mut self, bytes: &[u8], entries: &mut Vec<Entry>) -> Option<usize> {
        let mut rest = bytes;
        while let Some((kind, size)) =
            half(rest, 0).and_then(|kind| Some((kind, half(rest, if kind == MAGIC { 8 } else { 4 })?)))
        {
            (16..=SIZE_LIMIT).contains(&(size as usize)).then_some(())?;
            let Some(body) = rest.get(16..size as usize) else { break };
            match kind {
                LOAD => {
                    let (start, size) = (word(body, 16)?, word(body, 24)?);
                    let name = String::from_utf8_lossy(dlight_wire::sys::until_nul(body.get(40..)?)).into();
                    let positions = positions(&std::mem::take(&mut self.positions), start, size);
                    entries.push(Entry::Code { start, size, name, positions });
                }
                MOVE => entries.push(Entry::Moved { from: word(body, 16)?, to: word(body, 24)? }),
                DEBUG_INFO => self.positions = body.to_vec(),
                _ => {}
            }
            rest = &rest[size as usize..];
        }
        Some(bytes.len() - rest.len())
    }
}

fn line(line: &str) -> Option<Entry> {
    let mut fields = line.splitn(3, ' ');
    let mut number = || u64::from_str_radix(fields.next()?.trim_start_matches("0x"), 16).ok();
    let (start, size) = (number()?, number()?);
    Some(Entry::Code { start, size, name: fields.next()?.to_owned(), positions: vec![] })
}

/// A wrong path may hold NULs, so a path ends only at one that the next entry's address follows.
fn positions(record: &[u8], start: u64, size: u64) -> Vec<Position> {
    let offset_at = |at| {
        word(record, at)?.checked_sub(start)?.checked_sub(ELF_HEADER_SIZE).filter(|&offset| offset <= size)
    };
    let (mut positions, mut at) = (Vec::<Position>::new(), 16);
    while let Some(((offset, line), column)) =
        offset_at(at).zip(half(record, at + 8)).zip(half(record, at + 12))
    {
        let rest = &record[at + 16..];
        let length = (0..rest.len()).find(|&end| rest[end] == 0 && offset_at(at + 17 + end).is_some());
        // The last path is followed by padding, which hides its length unless it is that of the one before.
        let before = positions
            .last()
            .map(|last| last.path.len())
            .filter(|&length| rest.len().wrapping_sub(length + 1) < 8);
        let stated = dlight_wire::sys::until_nul(rest).len();
        let last = || if rest.len() - stated <= 8 { stated } else { before.unwrap_or(stated) };
        positions.push(Position { offset, line, column, path: rest[..length.unwrap_or_else(last)].to_vec() });
        at += 17 + length.unwrap_or(rest.len());
    }
    positions.sort_by_key(|position| position.offset);
    positions
}

fn half(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

fn word(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_ne_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, words: &[u64], rest: &[u8]) -> Vec<u8> {
        let size = 16 + 8 * words.len() + rest.len();
        let start = [u64::from(kind) | (size as u64) << 32, 0];
        start.iter().chain(words).flat_map(|word| word.to_ne_bytes()).chain(rest.iter().copied()).collect()
    }

    fn position(offset: u64, line: u32, path: &[u8]) -> (Vec<u8>, Position) {
        let address = 0x7000 + ELF_HEADER_SIZE + offset;
        let bytes = [&address.to_ne_bytes()[..], &line.to_ne_bytes(), &[0; 4], path, &[0]].concat();
        (bytes, Position { offset, line, column: 0, path: path.to_vec() })
    }

    #[test]
    fn a_jitdump_reads_the_same_in_pieces_of_any_size_and_with_wrong_paths() {
        let (entries, positions): (Vec<_>, Vec<_>) =
            [position(0, 3, b"/a.js"), position(8, 4, b"\0\x7f\0\0x"), position(16, 9, b"/other.js")]
                .into_iter()
                .unzip();
        let header = [MAGIC, 1, 40, 62, 0, 7, 0, 0, 0, 0].map(u32::to_ne_bytes).concat();
        let dump = [
            header,
            record(DEBUG_INFO, &[0x7000, 3], &entries.concat()),
            record(LOAD, &[7, 0x7000, 0x7000, 32, 0], &[&b"f\0"[..], &[0x90; 32]].concat()),
            record(MOVE, &[7, 0x9000, 0x7000, 0x9000, 32, 0], &[]),
        ]
        .concat();
        let expected = [
            Entry::Code { start: 0x7000, size: 32, name: "f".into(), positions },
            Entry::Moved { from: 0x7000, to: 0x9000 },
        ];
        for size in 1..=dump.len() {
            let mut listing = Listing::default();
            let read = dump.chunks(size).flat_map(|piece| listing.read(Format::Jitdump, piece).unwrap());
            assert_eq!(read.collect::<Vec<_>>(), expected, "in pieces of {size}");
        }
    }

    #[test]
    fn a_perf_map_skips_what_is_no_entry_and_waits_for_the_end_of_a_line() {
        let mut listing = Listing::default();
        assert_eq!(listing.read(Format::PerfMap, b"nonsense\n\n0x70 b two wo"), Some(vec![]));
        let entry = Entry::Code { start: 0x70, size: 11, name: "two words".into(), positions: vec![] };
        assert_eq!(listing.read(Format::PerfMap, b"rds\r\n80"), Some(vec![entry]));
    }

    #[test]
    fn a_damaged_jitdump_is_reported_once() {
        let mut listing = Listing::default();
        assert_eq!(listing.read(Format::Jitdump, &[0; 16]), None);
        assert_eq!(listing.read(Format::Jitdump, &[0; 16]), Some(vec![]));
    }
}
