//! Reads a string literal 64 bytes at a time, as bit masks. Text that holds JSON has an escape every few bytes.

pub(super) const SIZE: usize = 64;

/// A part of a literal that does not begin inside an escape.
pub(super) struct Block<'a>(pub &'a [u8; SIZE]);

impl Block<'_> {
    /// The backslashes that begin an escape: in a run of them, every other one.
    #[inline]
    pub fn escapes(&self) -> u64 {
        const ODD: u64 = 0xAAAA_AAAA_AAAA_AAAA;
        let backslashes = self.bytes_in(b'\\', b'\\');
        // The borrow runs through each run, and leaves it alternating from its first bit.
        (((backslashes << 1) | ODD).wrapping_sub(backslashes) ^ ODD) & backslashes
    }

    /// How many bytes hold only plain text and the commonest escapes.
    #[inline]
    pub fn ordinary_length(&self) -> usize {
        let (escapes, quotes) = (self.escapes(), self.bytes_in(b'"', b'"'));
        let common = quotes | self.bytes_in(b'\\', b'\\') | self.bytes_in(b'n', b'n');
        let stops = (quotes & !(escapes << 1)) | (escapes & !(common >> 1)) | self.bytes_in(0, 0x1f);
        stops.trailing_zeros() as usize
    }

    #[cfg(target_arch = "x86_64")]
    #[inline]
    fn bytes_in(&self, least: u8, most: u8) -> u64 {
        use std::arch::x86_64::{
            _mm_cmpeq_epi8, _mm_loadu_si128, _mm_min_epu8, _mm_movemask_epi8, _mm_set1_epi8, _mm_sub_epi8,
        };
        self.0.as_chunks::<16>().0.iter().rev().fold(0, |mask, chunk| {
            // SAFETY: every x86-64 processor has SSE2, and the load reads the chunk's 16 bytes.
            let found = unsafe {
                let above = _mm_sub_epi8(_mm_loadu_si128(chunk.as_ptr().cast()), _mm_set1_epi8(least.cast_signed()));
                _mm_movemask_epi8(_mm_cmpeq_epi8(
                    _mm_min_epu8(above, _mm_set1_epi8((most - least).cast_signed())),
                    above,
                ))
            };
            mask << 16 | u64::from(found as u16)
        })
    }

    #[cfg(not(target_arch = "x86_64"))]
    #[inline]
    fn bytes_in(&self, least: u8, most: u8) -> u64 {
        let flags = self.0.map(|byte| u8::from(byte.wrapping_sub(least) <= most - least));
        // The product's top byte collects the low bit of each of eight bytes.
        let packed = |flags: &[u8; 8]| u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rev().fold(0, |mask, flags| mask << 8 | packed(flags))
    }
}
