//! Searches and converts text in blocks of fixed size, which the compiler vectorizes.

pub(super) const BLOCK_BYTES: usize = 16;

/// Returns a mask with one bit for each of the first [`BLOCK_BYTES`] bytes of `text`, which is set
/// if the byte `is_match`. The bits after the end of `text` are set too.
#[inline(always)]
pub(super) fn match_bytes(text: &[u8], is_match: impl Fn(u8) -> bool) -> u16 {
    let mut mask = 0;
    let Some(block) = text.first_chunk::<BLOCK_BYTES>() else {
        return match_short_text(text, is_match);
    };
    for (index, &byte) in block.iter().enumerate() {
        mask |= u16::from(is_match(byte)) << index;
    }
    mask
}

#[cold]
fn match_short_text(text: &[u8], is_match: impl Fn(u8) -> bool) -> u16 {
    let add_byte = |mask: u16, &byte| mask << 1 | u16::from(is_match(byte));
    text.iter().rfold(u16::MAX, add_byte)
}

/// Returns the first 8 bytes of `text` in little-endian order, padded with zeros.
#[inline(always)]
fn load_word(text: &[u8]) -> u64 {
    match text.first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => text
            .iter()
            .rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Returns the value of the first `count` bytes of `text`, which are between 1 and 16 digits.
#[inline(always)]
pub(super) fn convert_digits(text: &[u8], count: usize) -> u64 {
    let Some(high_count @ 1..) = count.checked_sub(8) else {
        return convert_word(text, count);
    };
    let low_text = text.get(high_count..).unwrap_or_default();
    convert_word(text, high_count) * 100_000_000 + convert_word(low_text, 8)
}

/// Like [`convert_digits`], for at most 8 digits.
#[inline(always)]
fn convert_word(text: &[u8], count: usize) -> u64 {
    // The shift removes the other bytes and adds leading zeros. Each step then joins neighbors.
    let word = load_word(text).wrapping_shl(64 - 8 * count as u32);
    let digits = word & 0x0f0f_0f0f_0f0f_0f0f;
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    quads.wrapping_mul(10_000 << 32 | 1) >> 32
}
