//! Unlock messages: as they arrive, and with any terms under a good signature, as a host can make.

use std::sync::LazyLock;

use corekeep_wire::codec;
use corekeep_wire::signed::{OwnerId, Statement};
use corekeep_wire::unlock::{Grant, Grantee, InstanceKeys};

use crate::fixture;

static INSTANCE: LazyLock<InstanceKeys> =
    LazyLock::new(|| InstanceKeys::generate(&mut fixture::rng()));

/// The instance, the encapsulated key, the grant, the certificate and the policy.
#[derive(serde::Serialize, serde::Deserialize)]
struct Terms<'a>(Grantee, &'a [u8], &'a [u8], &'a [u8], &'a [u8]);

impl Statement for Terms<'_> {
    const DOMAIN: &'static str = "corekeep unlock";
}

fn signed(terms: &Terms<'_>) -> Vec<u8> {
    let signer = fixture::signer();
    codec::encode(&(signer.id(), signer.sign(terms)))
}

pub fn run(input: &[u8]) {
    let _ = codec::decode::<Grant>(input);
    let payload = codec::decode(input).map_or_else(|_| input.into(), |terms| signed(&terms));
    if let Ok(unlocked) = INSTANCE.open(&payload) {
        assert_eq!(
            codec::encode(&unlocked.grant),
            codec::encode(&fixture::grant())
        );
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let genuine = fixture::terms(&INSTANCE.public());
    let (owner, signed_terms): (OwnerId, &[u8]) = codec::decode(&genuine).unwrap();
    let terms = codec::encode(&owner.verify::<Terms>(signed_terms).unwrap());
    vec![genuine, terms, codec::encode(&fixture::grant())]
}
