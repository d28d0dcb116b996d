//! Inputs for the tests.

/// Decodes exactly `N` bytes.
pub fn hex<const N: usize>(text: &str) -> [u8; N] {
    let bytes = base16ct::mixed::decode_vec(text).unwrap();
    bytes.try_into().unwrap()
}

/// The same arbitrary 32-byte strings for the same seed.
pub fn seeded(seed: &str) -> impl Iterator<Item = [u8; 32]> {
    use aws_lc_rs::digest::{SHA256, digest};
    (0..).map(move |count| {
        let hash = digest(&SHA256, format!("{seed} {count}").as_bytes());
        hash.as_ref().try_into().unwrap()
    })
}
