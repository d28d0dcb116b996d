//! Restarts without the owner, and exactly what a host gains by them.

use corekeep_wire::auth::{AUSF, Call, Delivery, Refusal, UDM};
use corekeep_wire::codec;
use corekeep_wire::frame::Kind;
use corekeep_wire::kept::Unseal;
use corekeep_wire::peer::Roles;
use corekeep_wire::unlock::Hardware::{Sgx, Snp};

use crate::channel::{Enclave, altered};
use crate::conditions::spend;
use crate::hardware::Chip;
use crate::parcels::send_vector;
use crate::steps::{Pending, adopt, challenge};
use crate::world::{EVERY_ROLE, World};

fn seal(world: &World, chip: &Chip, roles: Roles) -> (Enclave, Vec<u8>) {
    let mut enclave = chip.start();
    let terms = world.terms_lasting(&mut enclave, roles, Some(20), true);
    enclave.ask(Kind::Unlock, &terms).unwrap();
    let sealed = enclave.ask(Kind::Seal, &[]).unwrap();
    (enclave, sealed)
}

fn request(sealed: &[u8], policy: &[u8]) -> Vec<u8> {
    codec::encode(&Unseal { sealed, policy })
}

fn restart(chip: &Chip, sealed: &[u8], policy: &[u8]) -> Enclave {
    let mut enclave = chip.start();
    enclave.ask(Kind::Unseal, &request(sealed, policy)).unwrap();
    enclave
}

#[test]
fn a_sealed_grant_opens_only_whole_on_its_chip_and_in_its_build() {
    let (world, chip) = (World::new(), Chip::new(Sgx));
    let (mut first, sealed) = seal(&world, &chip, EVERY_ROLE);
    let policy = world.policy.as_bytes();
    for (_, key) in world.owner.secrets().unwrap() {
        assert!(!sealed.windows(32).any(|window| window == key.as_bytes()));
    }
    first.refuses(Kind::Unseal, &request(&sealed, policy), "already unlocked");
    for other in [
        Chip {
            serial: 2,
            ..chip.clone()
        },
        Chip {
            build: 0xbb,
            ..chip.clone()
        },
    ] {
        (other.start()).refuses(
            Kind::Unseal,
            &request(&sealed, policy),
            "another machine or another measurement",
        );
    }
    let mut enclave = chip.start();
    for sealed in altered(&sealed) {
        enclave.refuses(Kind::Unseal, &request(&sealed, policy), "the sealed grant");
    }
    enclave.refuses(
        Kind::Unseal,
        &request(&sealed, World::new().policy.as_bytes()),
        "another owner",
    );
    restart(&chip, &sealed, policy).authenticate(&world.card(1));
}

#[test]
fn only_the_owner_and_the_hardware_together_permit_sealing() {
    let world = World::new();
    world
        .enclave(UDM)
        .refuses(Kind::Seal, &[], "does not allow sealing");

    let (mut enclave, _) = seal(&world, &Chip::new(Snp), UDM);
    let withdrawn = world.terms_lasting(&mut enclave, UDM, None, false);
    enclave.ask(Kind::Regrant, &withdrawn).unwrap();
    enclave.refuses(Kind::Seal, &[], "does not allow sealing");

    let mut process = Enclave::start(1);
    let terms = world.terms_lasting(&mut process, UDM, None, true);
    process.ask(Kind::Unlock, &terms).unwrap();
    process.refuses(Kind::Seal, &[], "only SGX and SEV-SNP");
}

#[test]
fn a_host_can_go_back_to_the_policy_of_a_sealed_grant_and_no_further() {
    let (mut world, chip) = (World::new(), Chip::new(Sgx));
    let before = world.policy.clone();
    world.amend(|rules| rules.terms.export_vectors = true);
    let (generous, card) = (world.policy.clone(), world.card(1));
    let (_, sealed) = seal(&world, &chip, EVERY_ROLE);
    world.amend(|rules| rules.terms.export_vectors = false);
    let export = challenge(card.sealed(), Delivery::Export);

    (chip.start()).refuses(
        Kind::Unseal,
        &request(&sealed, before.as_bytes()),
        "policy version",
    );
    let mut current = restart(&chip, &sealed, world.policy.as_bytes());
    assert_eq!(current.call(export).refusal(), Refusal::ExportForbidden);
    // Each restart brings the whole allowance again.
    for _ in 0..2 {
        let mut rolled_back = restart(&chip, &sealed, generous.as_bytes());
        assert!(rolled_back.call(export).outcome().is_ok());
        assert_eq!(spend(&mut rolled_back, 100), 19);
    }
}

#[test]
fn a_restart_still_has_peers_and_accepts_nothing_from_an_earlier_run() {
    let (world, chip) = (World::new(), Chip::new(Snp));
    let (card, mut udm) = (world.card(1), world.enclave(UDM));
    let (mut ausf, sealed) = seal(&world, &chip, AUSF);
    let recorded = send_vector(&mut udm, &card, ausf.call(Call::Ticket).ticket());
    let pending = Pending::new(&card, &ausf.call(adopt(recorded.vector())));

    let mut ausf = restart(&chip, &sealed, world.policy.as_bytes());
    let ticket = ausf.call(Call::Ticket);
    assert_eq!(
        ausf.call(adopt(recorded.vector())).refusal(),
        Refusal::BadParcel
    );
    assert_eq!(
        ausf.call(pending.confirm(None)).refusal(),
        Refusal::ForeignContext
    );
    let fresh = send_vector(&mut udm, &card, ticket.ticket());
    let pending = Pending::new(&card, &ausf.call(adopt(fresh.vector())));
    ausf.finish(&card, &pending);
}
