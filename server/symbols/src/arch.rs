//! What is particular to x86-64: the shape of a PLT stub.

/// The addresses that the stub at `address` may jump through, likeliest first. `code` is its whole
/// section, which begins at `start`.
pub fn stub_slots(code: &[u8], start: u64, address: u64) -> impl Iterator<Item = u64> {
    const JUMP_THROUGH_RIP: [u8; 2] = [0xff, 0x25];
    const JUMP_LENGTH: usize = 6;
    let offset = (address - start) as usize;
    // Stubs take 8 or 16 bytes, and a section does not reliably say which. A short one starts with its jump.
    let (short, long) = (offset & !7, offset & !15);
    (short..short + 2).chain(long..=long + 16 - JUMP_LENGTH).filter_map(move |at| {
        let distance = code.get(at..)?.strip_prefix(&JUMP_THROUGH_RIP)?.first_chunk()?;
        let next = start.wrapping_add((at + JUMP_LENGTH) as u64);
        Some(next.wrapping_add_signed(i32::from_le_bytes(*distance).into()))
    })
}
