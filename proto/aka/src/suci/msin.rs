//! The MSIN as a scheme's input: BCD, low nibble first, with an F to fill (TS 24.501 9.11.3.4).

const FILLER: u8 = 0xf;

/// An IMSI has at most 15 digits, of which the MCC and MNC take at least five.
pub(super) const MAX_DIGITS: usize = 10;

pub(super) fn encode(digits: &str) -> Vec<u8> {
    let pack = |pair: &[u8]| pair.get(1).map_or(FILLER, |high| high & 0xf) << 4 | pair[0] & 0xf;
    digits.as_bytes().chunks(2).map(pack).collect()
}

/// Nibbles above 9 come out as characters that are no digits, which `Supi` then refuses.
pub(super) fn decode<'a>(bcd: &[u8], text: &'a mut [u8; MAX_DIGITS]) -> Option<&'a str> {
    let text = text.get_mut(..2 * bcd.len())?;
    for (pair, byte) in text.chunks_exact_mut(2).zip(bcd) {
        pair.copy_from_slice(&[b'0' + (byte & 0xf), b'0' + (byte >> 4)]);
    }
    str::from_utf8(text.strip_suffix(&[b'0' + FILLER]).unwrap_or(text)).ok()
}
