//! A statement verifies only as its owner signed it, and two instances agree keys only with each other.

use corekeep_wire::peer::{Certificate, PairKeys, Roles};
use corekeep_wire::policy::{Policy, Scope};
use corekeep_wire::seal::Secret;
use corekeep_wire::signed::{OwnerId, OwnerSigner, SignatureError, Statement, read_unverified};
use corekeep_wire::unlock::InstanceKeys;
use proptest::prelude::*;
use proptest::sample::Index;
use serde::Serialize;

fn scope() -> Scope {
    Scope {
        service: "auth".into(),
        tenant: "default".into(),
    }
}

fn policy(version: u64, rules: &[u8]) -> Policy<'_> {
    Policy {
        scope: scope(),
        version,
        key_ids: vec![1],
        rules,
    }
}

fn signer(seed: [u8; 32]) -> OwnerSigner {
    OwnerSigner::new(&Secret::from_bytes(&seed))
}

/// The bytes of a policy, signed as something else.
#[derive(Serialize)]
struct Lookalike<'a>(Policy<'a>);

impl Statement for Lookalike<'_> {
    const DOMAIN: &'static str = Certificate::DOMAIN;
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::seeded() })]

    #[test]
    fn a_policy_verifies_only_whole_and_for_its_owner(
        ours: [u8; 32], theirs: [u8; 32], version: u64, rules: Vec<u8>, at: Index, flip in 1..=255_u8,
    ) {
        let (owner, policy) = (signer(ours).id(), policy(version, &rules));
        let signed = signer(ours).sign(&policy);
        prop_assert_eq!(owner.verify(&signed), Ok(policy.clone()));
        prop_assert_eq!(read_unverified(&signed), Ok(policy));
        prop_assert_eq!(signer(theirs).id().verify::<Policy>(&signed), Err(SignatureError::Stranger));

        let (at, mut changed) = (at.index(signed.len()), signed.clone());
        changed[at] ^= flip;
        for damaged in [&changed, &signed[..at], &[&signed[..], &[flip]].concat()] {
            prop_assert!(owner.verify::<Policy>(damaged).is_err());
        }
    }
}

#[test]
fn one_kind_of_statement_never_passes_as_another() {
    let signed = signer([1; 32]).sign(&Lookalike(policy(1, b"")));
    assert_eq!(read_unverified(&signed), Ok(policy(1, b"")));
    assert_eq!(
        signer([1; 32]).id().verify::<Policy>(&signed),
        Err(SignatureError::Stranger)
    );
}

#[test]
fn a_key_of_small_order_verifies_nothing() {
    // With the neutral point as the key and as R, and S = 0, the lax equation holds for any message.
    let neutral = std::array::from_fn(|i| u8::from(i == 0));
    let mut signed = signer([1; 32]).sign(&policy(1, b""));
    signed[1..65].copy_from_slice([neutral, [0; 32]].as_flattened());
    assert_eq!(
        OwnerId(neutral).verify::<Policy>(&signed),
        Err(SignatureError::Stranger)
    );
}

#[test]
fn a_pair_of_instances_has_its_own_key_in_each_direction() {
    let [a, b, c] = [(); 3].map(|()| InstanceKeys::generate(&mut rand::rng()));
    let agree = |ours: &InstanceKeys, key| {
        PairKeys::agree(
            &signer([1; 32]).id(),
            (&ours.peer, &[0; 16]),
            (
                &Certificate {
                    scope: scope(),
                    roles: Roles(1),
                    key,
                },
                &[0; 16],
            ),
        )
    };
    let [ab, ba, cb] =
        [(&a, &b), (&b, &a), (&c, &b)].map(|(us, them)| agree(us, them.public().peer).unwrap());
    assert_eq!(ab.send.as_bytes(), ba.receive.as_bytes());
    assert_eq!(ab.receive.as_bytes(), ba.send.as_bytes());
    assert_ne!(ab.send.as_bytes(), ab.receive.as_bytes());
    assert_ne!(ab.send.as_bytes(), cb.send.as_bytes());
    assert!(agree(&a, [0; 32]).is_none());
}
