//! An enclave has only the calls and keys of its roles, and gives up only what the policy allows.

use corekeep_wire::auth::{AMF, AUSF, Call, Delivery, Refusal, UDM};
use corekeep_wire::codec;
use corekeep_wire::unlock::{InstanceKeys, KeyUse};

use crate::channel::altered;
use crate::steps::{LOCAL, NAS, adopt, challenge, every_call};
use crate::world::{EVERY_ROLE, World};

#[test]
fn each_role_refuses_the_calls_of_the_others() {
    let mut world = World::new();
    world.amend(|rules| rules.terms.export_vectors = true);
    let mut fused = world.enclave(EVERY_ROLE);
    let calls = every_call(&world, &world.card(1), |call| fused.call(call));
    assert!(
        fused
            .batch(&calls)
            .iter()
            .all(|replied| replied.outcome().is_ok())
    );

    for role in [UDM, AUSF, AMF] {
        for (number, (call, replied)) in calls
            .iter()
            .zip(world.enclave(role).batch(&calls))
            .enumerate()
        {
            let allowed = match codec::decode(call).unwrap() {
                Call::Challenge {
                    delivery: Delivery::Local { .. },
                    ..
                } => false,
                Call::Identify { .. } | Call::Resync { .. } | Call::Challenge { .. } => role == UDM,
                Call::Adopt { .. } | Call::Confirm { .. } => role == AUSF,
                Call::Ticket => role != UDM,
                Call::Device | Call::Deconceal { .. } | Call::Recognise { .. } => false,
                Call::Anchor { .. } | Call::Derive { .. } => role == AMF,
            };
            let refused = replied.outcome().err() == Some(Refusal::WrongRole);
            assert_eq!(refused, !allowed, "call {number} to {role:?}");
        }
    }
}

#[test]
fn each_role_is_granted_only_its_keys() {
    use KeyUse::{HomeKeys, Index, Kamf, Records};
    let (world, instance) = (World::new(), InstanceKeys::generate(&mut rand::rng()));
    let roots = world.owner.secrets().unwrap();
    let roots: Vec<_> = ["master", "signing", "lasting"]
        .map(|root| {
            roots
                .iter()
                .find(|(name, _)| name.contains(root))
                .unwrap()
                .1
                .as_bytes()
        })
        .into();
    for (role, needed) in [
        (UDM, &[Index, Records, HomeKeys][..]),
        (AUSF, &[]),
        (AMF, &[Kamf]),
    ] {
        let terms = world
            .owner
            .terms(&instance.public(), role, &world.policy)
            .unwrap();
        let granted = instance.open(&terms).unwrap().grant.0;
        assert_eq!(
            granted.iter().map(|key| key.usage).collect::<Vec<_>>(),
            needed
        );
        assert!(
            granted
                .iter()
                .all(|key| !roots.contains(&key.secret.as_bytes()))
        );
    }
}

#[test]
fn vectors_leave_only_while_the_owner_allows_it() {
    let mut world = World::new();
    let (mut udm, card) = (world.enclave(UDM), world.card(1));
    for allowed in [false, true, false] {
        world.update(&mut udm, |rules| rules.terms.export_vectors = allowed);
        let refusal = udm
            .call(challenge(card.sealed(), Delivery::Export))
            .outcome()
            .err();
        assert_eq!(refusal, (!allowed).then_some(Refusal::ExportForbidden));
    }
}

#[test]
fn a_ban_on_releasing_kseaf_covers_challenges_already_made() {
    let mut world = World::new();
    let (mut enclave, card) = (world.enclave(EVERY_ROLE), world.card(1));
    let pending = enclave.begin(&card);
    world.update(&mut enclave, |rules| rules.terms.release_kseaf = false);
    assert_eq!(
        enclave.call(pending.confirm(None)).refusal(),
        Refusal::KseafForbidden
    );

    let ticket = enclave.call(Call::Ticket);
    let verdict = enclave.call(pending.confirm(Some(ticket.ticket())));
    assert!(!verdict.holds(&pending.kseaf));
    assert!(enclave.call(verdict.anchor()).outcome().is_ok());
}

#[test]
fn every_call_that_names_a_serving_network_checks_it() {
    let mut world = World::new();
    world.amend(|rules| (rules.terms.export_vectors, rules.terms.serve_anywhere) = (true, true));
    let (mut enclave, card) = (world.enclave(EVERY_ROLE), world.card(1));
    let network = "5G:mnc410.mcc310.3gppnetwork.org";
    let abroad = |delivery| Call::Challenge {
        card: card.sealed(),
        sqn: [1; 6],
        network,
        delivery,
    };
    let exported = enclave.call(abroad(Delivery::Export));

    world.update(&mut enclave, |rules| rules.terms.serve_anywhere = false);
    let identify = Call::Identify {
        identity: card.supi(),
        network,
    };
    for call in [
        identify,
        abroad(LOCAL),
        abroad(Delivery::Export),
        adopt(exported.vector()),
    ] {
        assert_eq!(enclave.call(call).refusal(), Refusal::ServingNetwork);
    }
}

#[test]
fn a_sealed_kamf_outlives_its_enclave_but_opens_only_for_its_owner() {
    let world = World::new();
    let (mut first, card) = (world.enclave(EVERY_ROLE), world.card(1));
    let pending = first.begin(&card);
    let verdict = first.call(pending.confirm(None));
    let kamf = first.call(verdict.anchor());
    let mut second = world.enclave(AMF);
    assert_eq!(second.call(kamf.derive()), first.call(kamf.derive()));
    assert_eq!(
        World::new().enclave(AMF).call(kamf.derive()).refusal(),
        Refusal::BadKamf
    );

    let Call::Derive { kamf, .. } = kamf.derive() else {
        unreachable!()
    };
    for kamf in altered(kamf).chain([pending.context, card.record]) {
        let derive = Call::Derive {
            kamf: &kamf,
            derivation: NAS,
        };
        assert_eq!(first.call(derive).refusal(), Refusal::BadKamf);
    }
}
