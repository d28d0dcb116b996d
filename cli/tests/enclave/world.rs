//! An owner with its policy and its subscribers.

use corekeep_aka::sim::Phone;
use corekeep_aka::{Credentials, HomeKey, Method, Milenage, Profile, Subscriber};
use corekeep_custody::{Demands, Owner, SignedPolicy, VaultKeys};
use corekeep_wire::auth::{AMF, AUSF, Index, Record, Rules, SealedCard, Terms, UDM};
use corekeep_wire::frame::Kind;
use corekeep_wire::peer::Roles;
use corekeep_wire::unlock::{Conditions, Evidence, Grantee};

use crate::channel::Enclave;

pub const NETWORK: &str = "5G:mnc001.mcc001.3gppnetwork.org";
pub const EVERY_ROLE: Roles = Roles(UDM.0 | AUSF.0 | AMF.0);

pub struct World {
    pub owner: Owner,
    pub policy: SignedPolicy,
    /// Profile A, then Profile B.
    pub home_keys: [HomeKey; 2],
}

/// A subscriber, with its record as the host keeps it.
#[derive(Clone)]
pub struct Card {
    pub subscriber: Subscriber,
    pub index: Index,
    pub record: Vec<u8>,
}

impl World {
    pub fn new() -> Self {
        let rules = Rules::new(Terms {
            home: vec!["001-01".parse().unwrap()],
            serving: Vec::new(),
            serve_anywhere: false,
            export_vectors: false,
            release_kseaf: true,
            gpu: false,
        });
        let owner = Owner::generate();
        let key = |id, profile| HomeKey::new(id, profile, &[0x35; 32]).unwrap();
        let mut world = Self {
            policy: owner.sign_policy(1, owner.key_ids(), rules),
            owner,
            home_keys: [key(1, Profile::A), key(2, Profile::B)],
        };
        let vault = world.vault();
        let sealed = world
            .home_keys
            .iter()
            .map(|key| vault.seal_home_key(key))
            .collect();
        world.amend(|rules| rules.home_keys = sealed);
        world
    }

    pub fn vault(&self) -> VaultKeys {
        self.owner.vault_keys(&self.policy).unwrap()
    }

    /// Signs the next version of the policy.
    pub fn amend(&mut self, change: impl FnOnce(&mut Rules)) {
        let (version, mut rules) = (self.policy.version() + 1, self.policy.rules().clone());
        change(&mut rules);
        self.policy = self.owner.sign_policy(version, self.owner.key_ids(), rules);
    }

    /// Signs the next version, and delivers it.
    pub fn update(&mut self, enclave: &mut Enclave, change: impl FnOnce(&mut Rules)) {
        self.amend(change);
        enclave.ask(Kind::Update, self.policy.as_bytes()).unwrap();
    }

    pub fn enclave(&self, roles: Roles) -> Enclave {
        self.unlock(Enclave::start(1), roles)
    }

    pub fn unlock(&self, mut enclave: Enclave, roles: Roles) -> Enclave {
        let demands = Demands {
            accept_without_hardware: true,
            all_safeguards: false,
        };
        self.owner
            .unlock(&mut enclave.stream, demands, roles, &self.policy)
            .unwrap();
        enclave
    }

    /// The payload of an unlock or a regrant.
    pub fn terms(&self, enclave: &mut Enclave, roles: Roles) -> Vec<u8> {
        self.owner
            .terms(&enclave.keys(), roles, &self.policy)
            .unwrap()
    }

    /// The same from a remote owner, who has just seen the enclave's evidence.
    pub fn terms_lasting(
        &self,
        enclave: &mut Enclave,
        roles: Roles,
        operations: Option<u64>,
        may_seal: bool,
    ) -> Vec<u8> {
        let Evidence { keys, mark, .. } = enclave.evidence();
        let conditions = Some(Conditions {
            mark,
            operations,
            may_seal,
            keys_only: false,
        });
        (self
            .owner
            .terms(Grantee { keys, conditions }, roles, &self.policy))
        .unwrap()
    }

    pub fn card(&self, number: u32) -> Card {
        self.card_with(number, |_| {})
    }

    pub fn eap_card(&self, number: u32) -> Card {
        self.card_with(number, |record| {
            record.subscriber.method = Method::EapAkaPrime
        })
    }

    pub fn card_with(&self, number: u32, change: impl FnOnce(&mut Record)) -> Card {
        let subscriber = Subscriber {
            supi: format!("imsi-00101{number:010}").parse().unwrap(),
            method: Method::FiveGAka,
            credentials: Credentials::Milenage(Milenage::new(&rand::random(), &rand::random())),
            amf: Subscriber::DEFAULT_AMF,
        };
        let mut record = Record {
            subscriber,
            suspended: false,
        };
        change(&mut record);
        let vault = self.vault();
        let index = vault.index(&record.subscriber.supi);
        Card {
            index,
            record: vault.seal(index, &record),
            subscriber: record.subscriber,
        }
    }
}

impl Card {
    pub fn sealed(&self) -> SealedCard<'_> {
        SealedCard {
            index: self.index,
            record: &self.record,
        }
    }

    pub fn supi(&self) -> &str {
        self.subscriber.supi.as_str()
    }

    /// A phone whose card has never been used.
    pub fn phone(&self) -> Phone {
        Phone::new(&self.subscriber)
    }

    pub fn suci(&self, key: &HomeKey) -> String {
        let home = "001-01".parse().unwrap();
        self.phone()
            .suci(&home, Some(&key.public_key()), &[0x59; 32])
            .unwrap()
    }
}
