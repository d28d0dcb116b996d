//! A frame as either end reads it, with the replies that a host or an owner decodes.

use corekeep_wire::auth::{Call, Outcome};
use corekeep_wire::codec;
use corekeep_wire::frame::{Header, Items, Kind, MAX_ITEM_LEN, MAX_ITEMS};
use corekeep_wire::unlock::Evidence;

pub fn run(input: &[u8]) {
    let Some((head, payload)) = input.split_first_chunk() else {
        return;
    };
    if let Ok(header) = Header::parse(*head) {
        assert_eq!(header.to_bytes(), *head);
    }
    let _ = codec::decode::<Evidence>(payload);
    let Ok(items) = Items::parse(payload) else {
        return;
    };
    assert!(items.len() <= MAX_ITEMS);
    assert_eq!(
        items.clone().map(|item| 2 + item.len()).sum::<usize>(),
        payload.len()
    );
    for item in items {
        assert!(item.len() <= MAX_ITEM_LEN);
        let _ = (codec::decode::<Call>(item), codec::decode::<Outcome>(item));
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let frame = |seed: Vec<u8>| {
        let header = Header::new(Kind::Batch, 1, seed.len() - 1).unwrap();
        [&header.to_bytes(), &seed[1..]].concat()
    };
    crate::enclave::seeds().into_iter().map(frame).collect()
}
