//! A blob opens only as it was sealed.

use corekeep_wire::codec::TooLarge;
use corekeep_wire::seal::{
    KeyRing, Label, MAX_PLAINTEXT_LEN, MAX_SEALED_LEN, OpenError, Purpose, Scratch, SealKey,
    Secret, UNBOUND,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

fn key(purpose: Purpose, id: u32, secret: u8) -> SealKey {
    SealKey::new(purpose, id, &Secret::from_bytes(&[secret; 32]))
}

fn seal(key: &SealKey, binding: &[u8; 16], message: &[u8]) -> Result<Vec<u8>, TooLarge> {
    key.seal(1, [2; 12], binding, &message, &mut Scratch::default())
        .map(Vec::from)
}

fn open(key: &SealKey, binding: &[u8; 16], blob: &[u8]) -> Result<Vec<u8>, OpenError> {
    key.open(blob, binding, &mut Scratch::default())
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_blob_gives_back_its_message_and_label(
        message in vec(any::<u8>(), 0..MAX_PLAINTEXT_LEN - 1),
        key_id: u32, epoch: u32, nonce: [u8; 12], binding: [u8; 16],
    ) {
        let (key, mut scratch) = (key(Purpose::Record, key_id, 1), Scratch::default());
        let blob = key.seal(epoch, nonce, &binding, &message, &mut scratch).unwrap();
        prop_assert_eq!(Label::of(blob), Ok(Label { key_id, epoch, nonce }));
        prop_assert_eq!(open(&key, &binding, blob), Ok(message));
    }

    #[test]
    fn no_changed_shortened_or_extended_blob_opens(
        message in vec(any::<u8>(), 0..40), at: Index, flip in 1..=255_u8, tail in vec(any::<u8>(), 1..1000),
    ) {
        let key = key(Purpose::Record, 1, 1);
        let mut blob = seal(&key, UNBOUND, &message).unwrap();
        let at = at.index(blob.len());
        prop_assert!(open(&key, UNBOUND, &blob[..at]).is_err());
        prop_assert!(open(&key, UNBOUND, &[&blob[..], &tail].concat()).is_err());
        blob[at] ^= flip;
        prop_assert!(open(&key, UNBOUND, &blob).is_err());
    }

    #[test]
    fn a_blob_opens_under_no_other_binding_key_or_purpose(message: Vec<u8>, here: [u8; 16], there: [u8; 16]) {
        let (ours, same_secret) = (key(Purpose::Record, 1, 1), key(Purpose::Kamf, 1, 1));
        let mut blob = seal(&ours, &here, &message).unwrap();
        prop_assert_eq!(open(&ours, &there, &blob), Err(OpenError::Forged));
        prop_assert_eq!(open(&key(Purpose::Record, 1, 2), &here, &blob), Err(OpenError::Forged));
        prop_assert_eq!(open(&same_secret, &here, &blob), Err(OpenError::Forged));
        blob[1] = Purpose::Kamf as u8;
        prop_assert_eq!(open(&same_secret, &here, &blob), Err(OpenError::Forged));
    }
}

#[test]
fn the_longest_message_fits_and_a_longer_one_is_refused() {
    let key = key(Purpose::Record, 1, 1);
    let longest = seal(&key, UNBOUND, &[0; MAX_PLAINTEXT_LEN - 2]).unwrap();
    assert_eq!(longest.len(), MAX_SEALED_LEN);
    assert!(open(&key, UNBOUND, &longest).is_ok());
    assert_eq!(
        seal(&key, UNBOUND, &[0; MAX_PLAINTEXT_LEN - 1]),
        Err(TooLarge)
    );
}

#[test]
fn a_ring_opens_each_of_its_keys_blobs_and_names_what_it_cannot() {
    let key = |id: u8| key(Purpose::Record, id.into(), id);
    let ring: KeyRing = [9, 4].map(key).into_iter().collect();
    let open = |blob: &[u8]| ring.open::<Vec<u8>>(blob, UNBOUND, &mut Scratch::default());
    let mut blobs = [9, 4, 5].map(|id| seal(&key(id), UNBOUND, &[id]).unwrap());
    assert_eq!(
        blobs.each_ref().map(|blob| open(blob)),
        [Ok(vec![9]), Ok(vec![4]), Err(OpenError::UnknownKey(5))]
    );
    assert_eq!(
        seal(ring.newest().unwrap(), UNBOUND, &[4]).as_ref(),
        Ok(&blobs[1])
    );
    blobs[0][0] = 200;
    assert_eq!(open(&blobs[0]), Err(OpenError::Format(200)));
}
