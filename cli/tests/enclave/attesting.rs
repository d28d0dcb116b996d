//! A remote owner's decisions, against a host that changes what passes through it.

use std::os::unix::net::UnixStream;

use corekeep_attest::Roots;
use corekeep_attest_sim::{DAY, NOW};
use corekeep_custody::{Credential, Decision, Enrolled, Hosts, Judge, PolicyFile, Verifier};
use corekeep_wire::auth::{AMF, AUSF, UDM};
use corekeep_wire::codec;
use corekeep_wire::frame::Kind;
use corekeep_wire::peer::Roles;
use corekeep_wire::protection::Backend;
use corekeep_wire::remote::{self, Offer, Reply, Request, Response, Voucher};
use corekeep_wire::signed::OwnerSigner;
use corekeep_wire::unlock::Hardware::{self, Sgx, Snp, Tdx};
use corekeep_wire::unlock::{Evidence, Proof};
use tempfile::TempDir;

use crate::channel::Enclave;
use crate::hardware::Chip;
use crate::world::World;

const KINDS: [Hardware; 3] = [Sgx, Snp, Tdx];

struct Scene {
    world: World,
    credential: Credential,
    host: Enrolled,
    roles: Roles,
    chip: Chip,
    verifier: Verifier,
    dir: TempDir,
}

fn build(kind: Hardware, byte: &str) -> String {
    let (name, len, more) = match kind {
        Sgx => ("sgx", 32, String::new()),
        Snp => ("snp", 48, "min_tcb = { snp = 20 }".into()),
        Tdx => (
            "tdx",
            48,
            format!(
                "rtmr0 = '{}'\nrtmr1 = '{}'\nrtmr2 = '{}'",
                "b0".repeat(48),
                "b1".repeat(48),
                "b2".repeat(48)
            ),
        ),
    };
    format!(
        "[[trust]]\nkind = '{name}'\nmeasurement = '{}'\n{more}\n",
        byte.repeat(len)
    )
}

impl Scene {
    fn new(kind: Hardware) -> Self {
        let (world, dir) = (World::new(), TempDir::new().unwrap());
        let credential = Credential::generate(&world.owner, "edge", None);
        let chip = Chip {
            collateral: Some(dir.path().join("collateral/edge")),
            ..Chip::new(kind)
        };
        let verifier = Verifier {
            trust: toml::from_str(&build(kind, "aa")).unwrap(),
            dir: dir.path().into(),
            roots: Roots::Test(chip.sample(&[0; 64]).root),
            at: NOW,
        };
        let host = Enrolled::new(&credential, UDM | AUSF);
        Self {
            world,
            credential,
            host,
            roles: UDM | AUSF,
            chip,
            verifier,
            dir,
        }
    }

    /// Also says whether the owner sent a grant.
    fn decide(
        &self,
        enclave: &mut Enclave,
        meddle: impl Fn(&mut Offer) + Send,
    ) -> (Result<Decision, String>, bool) {
        let policy = PolicyFile(self.dir.path().join("policy.signed"));
        policy.save(&self.world.policy).unwrap();
        let mut hosts = Hosts::load(&self.dir.path().join("hosts.toml")).unwrap();
        hosts.hosts.insert("edge".into(), self.host.clone());
        let judge = Judge {
            owner: &self.world.owner,
            hosts,
            verifier: self.verifier.clone(),
            policy,
            all_safeguards: false,
            operations: None,
            default_operations: None,
            keys_only: false,
        };
        let Evidence {
            keys, protection, ..
        } = enclave.evidence();
        let voucher = self.credential.vouch(&Voucher {
            keys,
            protection,
            roles: self.roles,
        });
        let (mut ours, mut theirs) = UnixStream::pair().unwrap();
        let host = move || loop {
            let (reply, granted) = match remote::receive(&mut theirs).unwrap() {
                Request::Attest(hello) => {
                    let evidence = enclave.ask(Kind::Hello, &codec::encode(&hello)).unwrap();
                    let mut offer = Offer {
                        voucher: voucher.clone(),
                        evidence,
                        policy: None,
                    };
                    meddle(&mut offer);
                    (Ok(Reply::Offer(offer)), false)
                }
                Request::Grant(grant) => (
                    enclave
                        .ask(Kind::Unlock, &grant.terms)
                        .map(|_| Reply::Granted),
                    true,
                ),
                _ => return false,
            };
            remote::send(&mut theirs, &(reply as Response)).unwrap();
            if granted {
                return true;
            }
        };
        let key = OwnerSigner::new(&self.credential.link_key()).id();
        std::thread::scope(|scope| {
            let host = scope.spawn(host);
            let decision = judge
                .decide(&mut ours, key)
                .map_err(|error| error.to_string());
            (decision, host.join().unwrap())
        })
    }

    #[track_caller]
    fn grants(&self, mut enclave: Enclave) -> Decision {
        let decision = self.decide(&mut enclave, |_| {}).0.unwrap();
        enclave.authenticate(&self.world.card(1));
        decision
    }

    #[track_caller]
    fn refuses_offer(
        &self,
        mut enclave: Enclave,
        because: &str,
        meddle: impl Fn(&mut Offer) + Send,
    ) {
        let (decision, granted) = self.decide(&mut enclave, meddle);
        let reason = decision.expect_err("it was accepted");
        assert!(reason.contains(because) && !granted, "{reason}");
    }

    #[track_caller]
    fn refuses_evidence(&self, because: &str, meddle: impl Fn(&mut Evidence) + Send + Sync) {
        self.refuses_offer(self.chip.start(), because, |offer| {
            let mut evidence = codec::decode(&offer.evidence).unwrap();
            meddle(&mut evidence);
            offer.evidence = codec::encode(&evidence);
        });
    }

    #[track_caller]
    fn refuses(&self, chip: Chip, because: &str) {
        self.refuses_offer(chip.start(), because, |_| {});
    }
}

fn quote(evidence: &mut Evidence) -> &mut Vec<u8> {
    let Proof::Hardware { evidence, .. } = &mut evidence.proof else {
        panic!("it is not from hardware")
    };
    evidence
}

#[test]
fn a_trusted_build_gets_its_keys_and_a_test_root_is_never_called_hardware() {
    for kind in KINDS {
        let mut scene = Scene::new(kind);
        let protection = scene.grants(scene.chip.start()).accepted.protection;
        assert_eq!(protection.backend, Backend::Simulated);
        assert!(protection.exposed_to().contains(&"an active root"));

        scene.verifier.roots = Roots::Vendors;
        scene.refuses(scene.chip.clone(), "root check failed");
    }
}

#[test]
fn each_bad_platform_is_refused_by_the_name_of_its_check() {
    for kind in KINDS {
        let mut scene = Scene::new(kind);
        let sound = scene.chip.clone();
        scene.refuses(
            Chip {
                build: 0xbb,
                ..sound.clone()
            },
            "measurement check failed",
        );
        scene.refuses(
            Chip {
                debug: true,
                ..sound.clone()
            },
            "debug check failed",
        );
        scene.refuses(
            Chip {
                revoked: true,
                ..sound.clone()
            },
            "revocation check failed",
        );
        scene.verifier.at = NOW + 31 * DAY;
        scene.refuses(sound.clone(), "dates check failed");
        std::fs::remove_dir_all(sound.collateral.as_ref().unwrap()).unwrap();
        scene.refuses(
            Chip {
                collateral: None,
                ..sound.clone()
            },
            "attestation.fetch",
        );
        scene.verifier.trust = Default::default();
        scene.refuses(sound, "build is trusted");
    }
}

#[test]
fn a_host_can_change_nothing_in_the_evidence() {
    for kind in KINDS {
        let scene = Scene::new(kind);
        let other = scene.chip.start().evidence();
        scene.refuses_evidence("size check failed", |evidence| {
            quote(evidence).truncate(300)
        });
        scene.refuses_evidence("size check failed", |evidence| {
            quote(evidence).resize(40_000, 0)
        });
        scene.refuses_evidence("report-data check failed", |evidence| {
            evidence.keys = other.keys
        });
        scene.refuses_evidence("report-data check failed", |evidence| {
            evidence.mark.operations += 1
        });
        scene.refuses_evidence("report-data check failed", |evidence| {
            evidence.protection.secret_bytes += 1
        });
        scene.refuses_evidence("may be replayed", |evidence| *evidence = other.clone());
        scene.refuses_evidence("not from hardware", |evidence| {
            evidence.proof = Proof::NotFromHardware
        });
        scene.refuses_offer(scene.chip.start(), "malformed", |offer| {
            offer.evidence.truncate(50)
        });
    }
}

#[test]
fn an_old_quote_does_not_pass_under_a_new_nonce() {
    let scene = Scene::new(Sgx);
    let mut enclave = scene.chip.start();
    let old = enclave.evidence();
    scene.refuses_offer(enclave, "report-data check failed", |offer| {
        let Evidence { nonce, .. } = codec::decode(&offer.evidence).unwrap();
        offer.evidence = codec::encode(&Evidence {
            nonce,
            ..old.clone()
        });
    });
}

#[test]
fn two_builds_are_trusted_during_an_upgrade() {
    for kind in KINDS {
        let mut scene = Scene::new(kind);
        scene.verifier.trust = toml::from_str(&(build(kind, "aa") + &build(kind, "bb"))).unwrap();
        for build in [0xaa, 0xbb] {
            let claims = scene
                .grants(
                    Chip {
                        build,
                        ..scene.chip.clone()
                    }
                    .start(),
                )
                .accepted
                .claims;
            assert_eq!(claims.unwrap().measurement.0[0], build);
        }
        scene.refuses(
            Chip {
                build: 0xcc,
                ..scene.chip.clone()
            },
            "measurement check failed",
        );
    }
}

#[test]
fn a_genuine_enclave_gets_only_what_its_host_was_enrolled_for() {
    let mut scene = Scene::new(Snp);
    scene.host.chips = vec!["c1".repeat(64).parse().unwrap()];
    scene.grants(scene.chip.start());
    scene.host.chips = vec!["c2".repeat(64).parse().unwrap()];
    scene.refuses(scene.chip.clone(), "chip check failed");
    scene.roles = UDM | AMF;
    scene.refuses(scene.chip.clone(), "is enrolled for ausf, udm");
    scene.host.revoked = true;
    scene.refuses(scene.chip.clone(), "is revoked");
    scene.credential = Credential::generate(&scene.world.owner, "edge", None);
    scene.refuses(scene.chip.clone(), "not enrolled");
}

#[test]
fn the_network_facing_process_cannot_offer_an_enclave_of_its_own() {
    let mut scene = Scene::new(Sgx);
    scene.refuses_offer(Enclave::start(1), "not from hardware", |_| {});
    scene.host.allow_without_hardware = true;
    assert_eq!(
        scene.grants(Enclave::start(1)).accepted.protection.backend,
        Backend::Process
    );

    let (keys, stranger) = (
        Enclave::start(1).keys(),
        Credential::generate(&scene.world.owner, "edge", None),
    );
    let swap = |offer: &mut Offer| {
        let evidence = Evidence {
            keys,
            ..codec::decode(&offer.evidence).unwrap()
        };
        offer.evidence = codec::encode(&evidence);
        evidence.protection
    };
    scene.refuses_offer(
        Enclave::start(1),
        "not of the enclave that host edge started",
        |offer| drop(swap(offer)),
    );
    scene.refuses_offer(Enclave::start(1), "has not vouched", |offer| {
        offer.voucher = stranger.vouch(&Voucher {
            keys,
            protection: swap(offer),
            roles: UDM,
        });
    });
    scene.refuses_evidence("names a hardware back end", |evidence| {
        evidence.proof = Proof::NotFromHardware
    });
}

#[test]
fn the_grant_has_the_newest_policy_whatever_the_host_offers() {
    let mut scene = Scene::new(Sgx);
    let old = scene.world.policy.clone();
    scene.world.amend(|_| {});
    let own = scene.world.policy.version();
    let sign = |world: &World, version| {
        world
            .owner
            .sign_policy(version, world.owner.key_ids(), old.rules().clone())
    };
    for (offered, expected) in [
        (old.clone(), own),
        (sign(&World::new(), 99), own),
        (sign(&scene.world, 99), 99),
    ] {
        let offer = |offer: &mut Offer| offer.policy = Some(offered.as_bytes().into());
        let (decision, _) = scene.decide(&mut scene.chip.start(), offer);
        assert_eq!(decision.unwrap().policy_version, expected);
    }
}
