//! Sealed blobs, and the plaintext of a record that was sealed with the right key.

use std::sync::LazyLock;

use corekeep_wire::auth::{Index, Record};
use corekeep_wire::seal::{KeyRing, Purpose, Scratch};

use crate::fixture;

static RING: LazyLock<KeyRing> =
    LazyLock::new(|| [fixture::seal_key(Purpose::Record)].into_iter().collect());
static GENUINE: LazyLock<[(Index, Vec<u8>); 2]> =
    LazyLock::new(|| fixture::subscribers().map(fixture::sealed_record));

/// A record's fields, with none of its checks.
type Fields<'a> = (
    &'a str,
    bool,
    Option<[u8; 4]>,
    &'a [u8],
    &'a [u8],
    [u8; 2],
    bool,
);

pub fn run(input: &[u8]) {
    for (index, genuine) in &*GENUINE {
        assert_eq!(Record::open(&RING, *index, input).is_ok(), input == genuine);
    }
    let (key, mut scratch) = (RING.newest().unwrap(), Scratch::default());
    if let Ok(fields) = corekeep_wire::codec::decode::<Fields>(input)
        && let Ok(blob) = key.seal(1, [0; 12], &[0; 16], &fields, &mut scratch)
        && let Ok(record) = Record::open(&RING, Index([0; 16]), blob)
    {
        let again = record.seal(key, 1, Index([0; 16]), &mut fixture::rng());
        assert_eq!(Record::open(&RING, Index([0; 16]), &again), Ok(record));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let milenage: Fields = (
        "imsi-001010000000001",
        false,
        None,
        &[1; 16],
        &[2; 16],
        [0x80, 0],
        false,
    );
    let tuak: Fields = (
        "nai-a@b.c",
        true,
        Some([8, 16, 16, 1]),
        &[1; 32],
        &[2; 32],
        [0x80, 0],
        true,
    );
    let plain = [milenage, tuak].map(|fields| corekeep_wire::codec::encode(&fields));
    GENUINE
        .iter()
        .map(|(_, blob)| blob.clone())
        .chain(plain)
        .collect()
}
