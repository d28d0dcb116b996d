//! Secrets pass between enclaves of one owner, once, and to nobody else.

use corekeep_aka::Kseaf;
use corekeep_wire::auth::{AMF, AUSF, Call, Delivery, Derived, Handover, Refusal, Reply, UDM};
use corekeep_wire::codec;
use corekeep_wire::peer::{BootId, Parcel, Ticket};
use corekeep_wire::signed::{OwnerId, read_unverified};
use corekeep_wire::unlock::Grantee;

use crate::channel::{Enclave, Replied, altered};
use crate::steps::{ABBA, Pending, adopt, challenge};
use crate::world::{Card, EVERY_ROLE, World};

pub fn send_vector(udm: &mut Enclave, card: &Card, ticket: Ticket<'_>) -> Replied {
    udm.call(challenge(card.sealed(), Delivery::Peer(ticket)))
}

fn parcel_in(replied: &Replied) -> Parcel<'_> {
    let Handover::Sealed(parcel) = replied.vector() else {
        panic!("the vector is in the clear")
    };
    parcel
}

#[test]
fn three_enclaves_reach_the_phones_keys_and_no_parcel_opens_twice() {
    let mut world = World::new();
    world.amend(|rules| rules.terms.release_kseaf = false);
    let [mut udm, mut ausf, mut amf] = [UDM, AUSF, AMF].map(|role| world.enclave(role));
    for card in [world.card(1), world.eap_card(2)] {
        let vector = send_vector(&mut udm, &card, ausf.call(Call::Ticket).ticket());
        let pending = Pending::new(&card, &ausf.call(adopt(vector.vector())));
        let verdict = ausf.call(pending.confirm(Some(amf.call(Call::Ticket).ticket())));
        let sealed_kamf = amf.call(verdict.anchor());

        let kamf = Kseaf::from_bytes(&pending.kseaf).kamf(&card.subscriber.supi, ABBA);
        let keys = amf.call(sealed_kamf.derive());
        let Reply::Derived(Derived::Nas {
            ciphering,
            integrity,
        }) = keys.reply()
        else {
            panic!("no keys")
        };
        assert_eq!(
            (&ciphering, &integrity),
            (kamf.nas_enc(1).as_bytes(), kamf.nas_int(2).as_bytes())
        );
        assert!(!vector.holds(card.supi().as_bytes()));
        assert!(!verdict.holds(&pending.kseaf) && !sealed_kamf.holds(kamf.as_bytes()));

        assert_eq!(
            ausf.call(adopt(vector.vector())).refusal(),
            Refusal::BadParcel
        );
        assert_eq!(amf.call(verdict.anchor()).refusal(), Refusal::BadParcel);
    }
}

#[test]
fn a_parcel_opens_only_unaltered_for_its_ticket_and_its_recipient() {
    let world = World::new();
    let [mut udm, mut ausf, mut other] = [UDM, AUSF, AUSF].map(|role| world.enclave(role));
    let (card, ticket) = (world.card(1), ausf.call(Call::Ticket));
    let [first, second] = [(); 2].map(|()| send_vector(&mut udm, &card, ticket.ticket()));
    let parcel = parcel_in(&first);
    assert_ne!(
        parcel.blob[10..22],
        parcel_in(&second).blob[10..22],
        "a nonce was used twice"
    );

    assert_eq!(other.call(Call::Ticket).ticket().serial, parcel.serial);
    assert_eq!(
        other.call(adopt(first.vector())).refusal(),
        Refusal::BadParcel
    );
    let serial = ausf.call(Call::Ticket).ticket().serial;
    let mut refusal = |parcel: Parcel<'_>| ausf.call(adopt(Handover::Sealed(parcel))).refusal();
    assert_eq!(refusal(Parcel { serial, ..parcel }), Refusal::BadParcel);
    for blob in altered(parcel.blob) {
        assert_eq!(
            refusal(Parcel {
                blob: &blob,
                ..parcel
            }),
            Refusal::BadParcel
        );
    }
    let signed_len = parcel.certificate.len() - size_of::<BootId>();
    for (at, certificate) in altered(parcel.certificate).enumerate() {
        assert_eq!(
            refusal(Parcel {
                certificate: &certificate,
                ..parcel
            }),
            if at < signed_len {
                Refusal::Stranger
            } else {
                Refusal::BadParcel
            }
        );
    }

    assert!(ausf.call(adopt(first.vector())).outcome().is_ok());
    assert_eq!(
        ausf.call(adopt(second.vector())).refusal(),
        Refusal::BadParcel
    );
}

#[test]
fn an_enclave_that_the_host_unlocked_for_itself_is_a_stranger() {
    let (world, hosts) = (World::new(), World::new());
    let (mut ours, mut rogue) = (world.enclave(EVERY_ROLE), hosts.enclave(EVERY_ROLE));
    let (card, lure) = (world.card(1), rogue.call(Call::Ticket));
    assert_eq!(
        send_vector(&mut ours, &card, lure.ticket()).refusal(),
        Refusal::Stranger
    );
    let pending = ours.begin(&card);
    assert_eq!(
        ours.call(pending.confirm(Some(lure.ticket()))).refusal(),
        Refusal::Stranger
    );

    let gift = send_vector(&mut rogue, &hosts.card(1), lure.ticket());
    assert_eq!(ours.call(adopt(gift.vector())).refusal(), Refusal::Stranger);
    let genuine = ours.call(Call::Ticket);
    let Ticket {
        certificate,
        serial,
    } = genuine.ticket();
    let disguised = Parcel {
        certificate,
        serial,
        ..parcel_in(&gift)
    };
    assert_eq!(
        ours.call(adopt(Handover::Sealed(disguised))).refusal(),
        Refusal::BadParcel
    );
    ours.finish(&card, &pending);
}

#[test]
fn a_secret_goes_only_to_the_role_that_needs_it() {
    let world = World::new();
    let [mut fused, mut ausf, mut amf] = [EVERY_ROLE, AUSF, AMF].map(|roles| world.enclave(roles));
    let card = world.card(1);
    let refused = send_vector(&mut fused, &card, amf.call(Call::Ticket).ticket());
    assert_eq!(refused.refusal(), Refusal::Stranger);
    let pending = fused.begin(&card);
    let refused = fused.call(pending.confirm(Some(ausf.call(Call::Ticket).ticket())));
    assert_eq!(refused.refusal(), Refusal::Stranger);
}

#[test]
fn a_vector_never_passes_as_a_kseaf_or_the_reverse() {
    let world = World::new();
    let mut fused = world.enclave(EVERY_ROLE);
    for card in [world.card(1), world.eap_card(2)] {
        let ticket = fused.call(Call::Ticket);
        let vector = send_vector(&mut fused, &card, ticket.ticket());
        let anchor = Call::Anchor {
            key: Handover::Sealed(parcel_in(&vector)),
            abba: ABBA,
        };
        assert_eq!(fused.call(anchor).refusal(), Refusal::BadParcel);

        let pending = fused.begin(&card);
        let verdict = fused.call(pending.confirm(Some(ticket.ticket())));
        let Call::Anchor {
            key: Handover::Sealed(parcel),
            ..
        } = verdict.anchor()
        else {
            panic!("KSEAF is in the clear");
        };
        assert_eq!(
            fused.call(adopt(Handover::Sealed(parcel))).refusal(),
            Refusal::BadParcel
        );
    }
}

#[test]
fn a_real_certificate_is_of_no_use_in_an_enclave_that_its_host_unlocked() {
    let (world, host) = (World::new(), World::new());
    let (mut udm, mut captive) = (world.enclave(UDM), host.enclave(AUSF));
    // A certificate travels in the clear within the terms, whether or not the grant is taken.
    let certify = |by: &World, enclave: &mut Enclave, role| {
        let terms = by.terms(enclave, role);
        let (_, signed): (OwnerId, &[u8]) = codec::decode(&terms).unwrap();
        let (_, _, _, certificate, _): (Grantee, &[u8], &[u8], &[u8], &[u8]) =
            read_unverified(signed).unwrap();
        certificate.to_vec()
    };
    let with_boot_id = |certificate: Vec<u8>, presented: &[u8]| {
        [
            &certificate[..],
            presented.last_chunk::<{ size_of::<BootId>() }>().unwrap(),
        ]
        .concat()
    };
    let issued = captive.call(Call::Ticket);
    let ticket = issued.ticket();
    let certificate = &with_boot_id(certify(&world, &mut captive, AUSF), ticket.certificate);
    let sent = send_vector(
        &mut udm,
        &world.card(1),
        Ticket {
            certificate,
            ..ticket
        },
    );

    let parcel = parcel_in(&sent);
    let certificate = &with_boot_id(certify(&host, &mut udm, UDM), parcel.certificate);
    let relabelled = Handover::Sealed(Parcel {
        certificate,
        ..parcel
    });
    assert_eq!(
        captive.call(adopt(relabelled)).refusal(),
        Refusal::BadParcel
    );
}
