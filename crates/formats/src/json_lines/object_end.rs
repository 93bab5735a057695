//! Finds the end of a JSON object by matching brackets, 64 bytes at a time.
//!
//! One thread runs this for all elements of an array, so it does less than a parser: it validates
//! nothing. Each `u64` mask has one bit for each byte of a block, the first byte in the lowest bit.

const BLOCK_BYTES: usize = 64;

type Block = [u8; BLOCK_BYTES];

/// Returns the offset after the bracket that closes the `{` at the start of `text`, or `None` if
/// `text` ends first. For a malformed object the result is arbitrary.
pub(super) fn find_object_end(text: &[u8]) -> Option<usize> {
    let mut scanner = BracketScanner::default();
    let (blocks, remainder) = text.as_chunks();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(end) = scanner.scan_block(block) {
            return Some(index * BLOCK_BYTES + end);
        }
    }
    let mut padded_block = [b' '; BLOCK_BYTES];
    padded_block[..remainder.len()].copy_from_slice(remainder);
    Some(blocks.len() * BLOCK_BYTES + scanner.scan_block(&padded_block)?)
}

/// The state at the start of a block.
#[derive(Default)]
struct BracketScanner {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl BracketScanner {
    /// Returns the offset in `block` after the bracket that makes the depth 0, if there is one.
    #[inline]
    fn scan_block(&mut self, block: &Block) -> Option<usize> {
        let quotes = build_mask(block, |byte| byte == b'"') & !self.find_escaped_bytes(block);
        // The prefix XOR sets the bits from each opening quote up to its closing quote.
        let mut string_bytes = quotes ^ u64::from(self.is_in_string);
        for shift in [1, 2, 4, 8, 16, 32] {
            string_bytes ^= string_bytes << shift;
        }
        self.is_in_string = string_bytes >> 63 == 1;

        // Bit 5 is the only difference between a square and a curly bracket.
        let mut brackets =
            build_mask(block, |byte| matches!(byte | 0x20, b'{' | b'}')) & !string_bytes;
        while brackets != 0 {
            let index = brackets.trailing_zeros() as usize;
            brackets &= brackets - 1;
            if block[index] | 0x20 == b'{' {
                self.depth += 1;
            } else {
                self.depth -= 1;
            }
            if self.depth == 0 {
                return Some(index + 1);
            }
        }
        None
    }

    /// Returns the mask of the bytes of `block` that follow an unescaped backslash.
    #[inline]
    fn find_escaped_bytes(&mut self, block: &Block) -> u64 {
        let mut escaped_bytes = u64::from(std::mem::take(&mut self.is_escaped));
        let mut backslashes = build_mask(block, |byte| byte == b'\\') & !escaped_bytes;
        while backslashes != 0 {
            let backslash = 1_u64 << backslashes.trailing_zeros();
            self.is_escaped = backslash >> 63 == 1;
            escaped_bytes |= backslash << 1;
            backslashes &= !(backslash | backslash << 1);
        }
        escaped_bytes
    }
}

/// Returns the mask of the bytes of `block` that satisfy `predicate`. The compiler vectorizes the
/// comparisons.
#[inline(always)]
fn build_mask(block: &Block, predicate: impl Fn(u8) -> bool) -> u64 {
    /// Multiplying by it moves the lowest bit of each of eight bytes into the highest byte.
    const GATHER_BITS: u64 = 0x0102_0408_1020_4080;
    let mut flags = [0; BLOCK_BYTES];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from(predicate(byte));
    }
    let mut mask = 0;
    for (index, &word) in flags.as_chunks().0.iter().enumerate() {
        mask |= (u64::from_le_bytes(word).wrapping_mul(GATHER_BITS) >> 56) << (8 * index);
    }
    mask
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_brackets_in_strings_are_skipped_at_every_block_offset() {
        let strings = [r"\\", r#"\"}"#, r#"\\\"]}"#, r"\\\\", "}]", "{[", "é", ""];
        for string in strings {
            for padding_length in 0..2 * BLOCK_BYTES {
                let padding = "x".repeat(padding_length);
                let object = format!(r#"{{"a":["{padding}{string}",{{}}],"{string}":[[]]}}"#);
                let text = format!("{object},{object}]");
                assert_eq!(find_object_end(text.as_bytes()), Some(object.len()));
                assert_eq!(find_object_end(object.as_bytes()), Some(object.len()));
                let truncated_object = &object.as_bytes()[..object.len() - 1];
                assert_eq!(find_object_end(truncated_object), None);
            }
        }
    }
}
