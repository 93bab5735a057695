//! Replaces a prefix of a Zstandard frame by compressing only its first block again.
//!
//! The later blocks stay valid unless they copy from the replaced bytes, or depend on state that
//! the first block set: its last three match offsets or its entropy tables. They often reuse its
//! Huffman table, so that table is moved into the first block that needs it. The other dependencies
//! are rare and expensive to exclude by parsing, so the caller decompresses the result and compares
//! it. The layouts are those of RFC 8878.

use crate::io::Buffer;

/// The maximum size of a spliced frame. Its window is its whole content, and decoders need only
/// support windows of this size.
pub(crate) const MAX_SPLICED_FRAME_SIZE: usize = 8 << 20;
/// The maximum size of a block, both compressed and decompressed.
pub(crate) const MAX_BLOCK_SIZE: usize = 128 << 10;

const MAGIC_NUMBER: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// A frame header descriptor: a single segment, a content size of four bytes, and no checksum.
const SINGLE_SEGMENT_DESCRIPTOR: u8 = 0b1010_0000;
const BLOCK_HEADER_SIZE: usize = 3;
const LAST_BLOCK_FLAG: u8 = 1;
const RLE_BLOCK_TYPE: usize = 1;
const COMPRESSED_BLOCK_TYPE: usize = 2;
const COMPRESSED_LITERALS_TYPE: u8 = 2;
const TREELESS_LITERALS_TYPE: u8 = 3;

struct Block<'a> {
    /// The block header, followed by the content.
    bytes: &'a [u8],
    is_compressed: bool,
}

/// Returns the blocks of `frame`, or `None` unless it is exactly one frame without a dictionary.
fn parse_blocks(frame: &[u8]) -> Option<Vec<Block<'_>>> {
    let (&descriptor, after_descriptor) = frame.strip_prefix(&MAGIC_NUMBER)?.split_first()?;
    let has_dictionary_id = descriptor & 3 != 0;
    if has_dictionary_id {
        return None;
    }
    let checksum_size = usize::from(descriptor & 4);
    let single_segment_flag = usize::from(descriptor >> 5 & 1);
    let window_descriptor_size = 1 - single_segment_flag;
    let content_size_width = [single_segment_flag, 2, 4, 8][usize::from(descriptor >> 6)];
    let mut remaining = after_descriptor.get(window_descriptor_size + content_size_width..)?;
    let mut blocks = Vec::new();
    loop {
        let header = read_little_endian(remaining.get(..BLOCK_HEADER_SIZE)?);
        let block_type = header >> 1 & 3;
        let content_size = match block_type {
            RLE_BLOCK_TYPE => 1,
            _ => header >> 3,
        };
        blocks.push(Block {
            bytes: remaining.split_off(..BLOCK_HEADER_SIZE + content_size)?,
            is_compressed: block_type == COMPRESSED_BLOCK_TYPE,
        });
        if header & usize::from(LAST_BLOCK_FLAG) != 0 {
            return (remaining.len() == checksum_size).then_some(blocks);
        }
    }
}

fn read_little_endian(bytes: &[u8]) -> usize {
    bytes
        .iter()
        .rev()
        .fold(0u64, |value, &byte| value << 8 | u64::from(byte)) as usize
}

/// The Huffman-coded literals section of a block.
struct HuffmanLiterals<'a> {
    /// Whether the section reuses the Huffman table of an earlier block.
    is_treeless: bool,
    is_single_stream: bool,
    regenerated_size: usize,
    compressed_size: usize,
    /// The remainder of the block after the section's header.
    after_header: &'a [u8],
}

/// Returns the header size in bytes, and the width in bits of each of its two sizes, for the
/// `Size_Format` of a Huffman-coded literals section.
fn get_literals_header_layout(size_format: u8) -> (usize, usize) {
    match size_format {
        0 | 1 => (3, 10),
        2 => (4, 14),
        _ => (5, 18),
    }
}

impl<'a> Block<'a> {
    /// Returns the literals section, or `None` unless it is Huffman-coded.
    fn parse_literals(&self) -> Option<HuffmanLiterals<'a>> {
        let content = &self.bytes[BLOCK_HEADER_SIZE..];
        let first_byte = *content.first()?;
        let literals_type = first_byte & 3;
        if !self.is_compressed || literals_type < COMPRESSED_LITERALS_TYPE {
            return None;
        }
        let size_format = first_byte >> 2 & 3;
        let (header_size, size_bits) = get_literals_header_layout(size_format);
        let (header, after_header) = content.split_at_checked(header_size)?;
        let sizes = read_little_endian(header) >> 4;
        Some(HuffmanLiterals {
            is_treeless: literals_type == TREELESS_LITERALS_TYPE,
            is_single_stream: size_format == 0,
            regenerated_size: sizes & ((1 << size_bits) - 1),
            compressed_size: sizes >> size_bits,
            after_header,
        })
    }

    /// Returns the Huffman tree description, if the block has its own.
    fn get_huffman_table(&self) -> Option<&'a [u8]> {
        let literals = self.parse_literals()?;
        if literals.is_treeless {
            return None;
        }
        let weights_size = match usize::from(*literals.after_header.first()?) {
            // The weights are compressed with FSE.
            size @ ..128 => size,
            // The weights are stored directly, in 4 bits each.
            header => (header - 127).div_ceil(2),
        };
        literals.after_header.get(..1 + weights_size)
    }

    /// Appends this block to `output`, with `huffman_table` inserted into its treeless `literals`.
    /// Returns `None` if a size no longer fits.
    fn write_with_table(
        &self,
        literals: &HuffmanLiterals,
        huffman_table: &[u8],
        output: &mut Buffer,
    ) -> Option<()> {
        let size_format = if literals.is_single_stream { 0 } else { 3 };
        let (header_size, size_bits) = get_literals_header_layout(size_format);
        let compressed_size = literals.compressed_size + huffman_table.len();
        let content_size = header_size + huffman_table.len() + literals.after_header.len();
        if compressed_size >> size_bits != 0 || content_size > MAX_BLOCK_SIZE {
            return None;
        }
        let block_header = content_size << 3 | usize::from(self.bytes[0] & 7);
        let sizes = (compressed_size as u64) << size_bits | literals.regenerated_size as u64;
        let literals_header = sizes << 4 | u64::from(size_format << 2 | COMPRESSED_LITERALS_TYPE);
        output.extend_from_slice(&block_header.to_le_bytes()[..BLOCK_HEADER_SIZE]);
        output.extend_from_slice(&literals_header.to_le_bytes()[..header_size]);
        output.extend_from_slice(huffman_table);
        output.extend_from_slice(literals.after_header);
        Some(())
    }
}

/// A frame whose first block is to be replaced.
pub(crate) struct ZstdSplice<'a> {
    blocks: Vec<Block<'a>>,
}

impl<'a> ZstdSplice<'a> {
    /// Parses `frame`, whose content has `content_size` bytes. Returns `None` unless it has several
    /// blocks, and their number suggests that all but the last are full.
    pub(crate) fn new(frame: &'a [u8], content_size: usize) -> Option<Self> {
        if content_size <= MAX_BLOCK_SIZE {
            return None;
        }
        let blocks = parse_blocks(frame)?;
        (blocks.len() == content_size.div_ceil(MAX_BLOCK_SIZE)).then_some(Self { blocks })
    }

    /// Returns the compressed size of the first block.
    pub(crate) fn first_block_size(&self) -> usize {
        self.blocks[0].bytes.len()
    }

    /// Appends a frame of `content_size` bytes to `output`, in which the blocks of `prefix_frame`
    /// replace the first block. After `None`, the appended bytes are invalid.
    pub(crate) fn write_frame(
        &self,
        prefix_frame: &[u8],
        content_size: usize,
        output: &mut Buffer,
    ) -> Option<()> {
        output.extend_from_slice(&MAGIC_NUMBER);
        output.extend_from_slice(&[SINGLE_SEGMENT_DESCRIPTOR]);
        output.extend_from_slice(&(content_size as u32).to_le_bytes());
        for block in parse_blocks(prefix_frame)? {
            output.extend_from_slice(&[block.bytes[0] & !LAST_BLOCK_FLAG]);
            output.extend_from_slice(&block.bytes[1..]);
        }
        // Only the next block with Huffman-coded literals can refer to the first block's table.
        let mut removed_table = self.blocks[0].get_huffman_table();
        for block in &self.blocks[1..] {
            if let Some(literals) = block.parse_literals()
                && let Some(table) = removed_table.take()
                && literals.is_treeless
            {
                block.write_with_table(&literals, table, output)?;
            } else {
                output.extend_from_slice(block.bytes);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD_PREFIX: [u8; 900] = [0xf0; 900];

    /// Returns random values, and a frame of `OLD_PREFIX` and those values whose second block
    /// reuses the Huffman table of the first.
    fn generate_treeless_frame() -> (Vec<u8>, Vec<u8>) {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..20 {
            let urls: String = (0..15_000)
                .map(|_| format!("https://example.org/{}/{}", rng.u8(..40), rng.u32(..)))
                .collect();
            let frame = zstd::bulk::compress(&[&OLD_PREFIX, urls.as_bytes()].concat(), 3).unwrap();
            let literals = parse_blocks(&frame).unwrap()[1].parse_literals().unwrap();
            if literals.is_treeless {
                return (urls.into_bytes(), frame);
            }
        }
        panic!("no frame has a treeless second block");
    }

    #[test]
    fn later_blocks_are_kept_and_receive_the_huffman_table() {
        let (values, frame) = generate_treeless_frame();
        let splice = ZstdSplice::new(&frame, OLD_PREFIX.len() + values.len()).unwrap();

        let new_prefix = b"levels";
        let expected = [new_prefix, &values[..]].concat();
        let first_block_length = MAX_BLOCK_SIZE - OLD_PREFIX.len() + new_prefix.len();
        let prefix_frame = zstd::bulk::compress(&expected[..first_block_length], 3).unwrap();
        let mut output = Buffer::default();
        splice
            .write_frame(&prefix_frame, expected.len(), &mut output)
            .unwrap();
        assert_eq!(zstd::decode_all(&output[..]).unwrap(), expected);
        assert!(output.ends_with(&frame[frame.len() / 2..]));
    }
}
