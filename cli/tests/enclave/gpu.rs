//! The GPU enclave tells its host no more than `Identify` does. It runs on a mock driver.

#[path = "../../../enclave/gpu/tests/gpu/mock.rs"]
mod mock;

use std::process::Command;

use corekeep_wire::auth::{self, AUSF, Call, GPU, Handover, Refusal, Reply, UDM};
use corekeep_wire::frame::Kind;
use corekeep_wire::peer::{Parcel, Ticket};
use corekeep_wire::unlock::KeyUse;

use crate::channel::{Enclave, Replied, altered};
use crate::steps::{adopt, identify};
use crate::world::{NETWORK, World};

fn locked() -> Enclave {
    let mut command = Command::new(env!("CARGO_BIN_EXE_corekeep"));
    command.args(["--dir", "/nonexistent", "internal", "gpu", "--gpu", "cuda"]);
    Enclave::spawn(command.envs(mock::variables()))
}

fn world() -> World {
    let mut world = World::new();
    world.amend(|rules| rules.terms.gpu = true);
    world
}

fn deconceal(gpu: &mut Enclave, suci: &str, recipient: Ticket<'_>) -> Replied {
    gpu.call(Call::Deconceal { suci, recipient })
}

fn parcel(replied: &Replied) -> Parcel<'_> {
    let Reply::Deconcealed(parcel) = replied.reply() else {
        panic!("not a parcel")
    };
    parcel
}

fn recognise(supi: Parcel<'_>) -> Call<'_> {
    Call::Recognise {
        supi,
        network: NETWORK,
    }
}

#[test]
fn a_supi_reaches_only_the_udm_which_answers_as_it_would_alone() {
    let world = world();
    let mut gpu = world.unlock(locked(), GPU);
    let [mut udm, mut other] = [UDM | AUSF, UDM].map(|roles| world.enclave(roles));
    let (ticket, card) = (udm.call(Call::Ticket), world.card(1234567));
    let short = world.card_with(0, |record| {
        record.subscriber.supi = "imsi-00101123456789".parse().unwrap()
    });
    for key in &world.home_keys {
        let suci = card.suci(key);
        let sealed = deconceal(&mut gpu, &suci, ticket.ticket());
        let supi = parcel(&sealed);
        assert!(!sealed.holds(b"1234567"));
        assert!(
            matches!(udm.call(recognise(supi)).reply(), Reply::Index(index) if index == card.index)
        );
        assert_eq!(udm.call(recognise(supi)), udm.call(identify(&suci)));
        let shorter = deconceal(&mut gpu, &short.suci(key), ticket.ticket());
        assert_eq!(shorter.0.len(), sealed.0.len());
        assert_eq!(
            udm.call(recognise(parcel(&shorter))),
            udm.call(identify(short.supi()))
        );

        assert_eq!(other.call(recognise(supi)).refusal(), Refusal::BadParcel);
        assert_eq!(
            udm.call(adopt(Handover::Sealed(supi))).refusal(),
            Refusal::Stranger
        );
        for blob in altered(supi.blob) {
            assert_eq!(
                udm.call(recognise(Parcel {
                    blob: &blob,
                    ..supi
                }))
                .refusal(),
                Refusal::BadParcel
            );
        }
        let network = "5G:mnc099.mcc999.3gppnetwork.org";
        assert_eq!(
            udm.call(Call::Recognise { supi, network }).refusal(),
            Refusal::ServingNetwork
        );
        let damaged = format!("{}0000", &suci[..suci.len() - 4]);
        for bad in [
            &damaged,
            "suci-",
            &suci
                .replace("-0-1-1-", "-0-1-9-")
                .replace("-0-2-2-", "-0-2-1-"),
        ] {
            assert_eq!(
                deconceal(&mut gpu, bad, ticket.ticket()).refusal(),
                udm.call(identify(bad)).refusal()
            );
        }
    }

    let suci = card.suci(&world.home_keys[0]);
    for mut unfit in [world.enclave(AUSF), self::world().enclave(UDM)] {
        let lure = unfit.call(Call::Ticket);
        assert_eq!(
            deconceal(&mut gpu, &suci, lure.ticket()).refusal(),
            Refusal::Stranger
        );
    }
    assert_eq!(gpu.call(identify(&suci)).refusal(), Refusal::WrongRole);
    assert_eq!(
        deconceal(&mut udm, &suci, ticket.ticket()).refusal(),
        Refusal::WrongRole
    );
}

#[test]
fn it_gets_only_the_home_network_keys_and_only_under_a_policy_that_allows_it() {
    assert_eq!(auth::keys_for(GPU).collect::<Vec<_>>(), [KeyUse::HomeKeys]);
    let (mut world, mut gpu) = (world(), locked());
    assert!(
        world
            .owner
            .terms(&gpu.keys(), GPU | UDM, &world.policy)
            .is_err()
    );
    let as_udm = world.terms(&mut gpu, UDM);
    gpu.refuses(Kind::Unlock, &as_udm, "no other role");

    let (mut gpu, mut udm) = (world.unlock(gpu, GPU), world.enclave(UDM));
    let suci = world.card(1).suci(&world.home_keys[0]);
    let sealed = deconceal(&mut gpu, &suci, udm.call(Call::Ticket).ticket());
    world.update(&mut udm, |rules| rules.terms.gpu = false);
    gpu.refuses(
        Kind::Update,
        world.policy.as_bytes(),
        "does not allow a GPU",
    );
    assert_eq!(
        udm.call(recognise(parcel(&sealed))).refusal(),
        Refusal::WrongRole
    );
    assert!(world.owner.terms(&gpu.keys(), GPU, &world.policy).is_err());
}
