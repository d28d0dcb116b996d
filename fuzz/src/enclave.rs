//! An unlocked enclave with every role. An input is a frame's kind, then its payload.

use std::sync::{LazyLock, Mutex};

use corekeep_auth::Auth;
use corekeep_runtime::{Enclave, Ledgers, Worker};
use corekeep_wire::auth::{
    AnchorKey, Answer, Call, Delivery, Derivation, Handover, Outcome, Refusal, Reply, SealedCard,
    Vector, VectorKeys,
};
use corekeep_wire::codec;
use corekeep_wire::frame::{Header, ItemWriter, Items, Kind, MAX_PAYLOAD_LEN};
use corekeep_wire::protection::Protection;
use corekeep_wire::unlock::{Evidence, Hello, PROTOCOL};

use crate::fixture::{self, NETWORK};

struct Host {
    enclave: Enclave<Auth>,
    worker: Worker,
    out: Vec<u8>,
}

static HOST: LazyLock<Mutex<Host>> = LazyLock::new(|| {
    let mut worker = Worker::new(0);
    let enclave = Enclave::new(Protection::none(), Ledgers::new(1), &mut worker);
    let mut host = Host {
        enclave,
        worker,
        out: vec![0; MAX_PAYLOAD_LEN],
    };
    let hello = codec::encode(&Hello {
        protocol: PROTOCOL,
        nonce: [0; 32],
    });
    let evidence: Evidence = codec::decode(&host.ask(Kind::Hello, &hello).unwrap()).unwrap();
    host.ask(Kind::Unlock, &fixture::terms(&evidence.keys))
        .unwrap();
    Mutex::new(host)
});

impl Host {
    fn ask(&mut self, kind: Kind, payload: &[u8]) -> Option<Vec<u8>> {
        let (kind, len) = self
            .enclave
            .respond(&mut self.worker, kind, payload, &mut self.out);
        (kind == Kind::Done).then(|| self.out[..len].into())
    }
}

fn batch(calls: &[Call<'_>]) -> Vec<u8> {
    let mut out = [0; 8192];
    let mut writer = ItemWriter::new(&mut out);
    calls.iter().for_each(|call| writer.push(call).unwrap());
    writer.written().into()
}

pub fn run(input: &[u8]) {
    let Some((&kind, payload)) = input.split_first() else {
        return;
    };
    let Ok(Header { kind, .. }) = Header::parse([0, 0, 0, 0, kind, 0, 0, 0, 0]) else {
        return;
    };
    let mut host = HOST.lock().unwrap();
    let Some(replies) = host.ask(kind, payload) else {
        return;
    };
    assert!(
        matches!(kind, Kind::Hello | Kind::Batch),
        "an unsigned {kind:?} was accepted"
    );
    if kind == Kind::Hello {
        return;
    }
    let (calls, replies) = (
        Items::parse(payload).unwrap(),
        Items::parse(&replies).unwrap(),
    );
    assert_eq!(replies.len(), calls.len());
    let last = calls.last().unwrap_or_default();
    for reply in replies {
        let leaks = |bytes: &[u8]| bytes.windows(16).any(|window| window == fixture::K);
        assert!(!leaks(reply) || leaks(input));
        // No input can hold this run's contexts and KAMFs, so each is presented here.
        match codec::decode::<Outcome>(reply).unwrap() {
            Ok(Reply::Challenge(challenge)) => {
                let answer = Answer::Eap(last);
                let confirm = Call::Confirm {
                    context: challenge.context,
                    answer,
                    recipient: None,
                };
                let replies = host.ask(Kind::Batch, &batch(&[confirm, confirm])).unwrap();
                let second =
                    codec::decode::<Outcome>(Items::parse(&replies).unwrap().last().unwrap());
                assert_eq!(second.unwrap().err(), Some(Refusal::UsedContext));
            }
            Ok(Reply::Kamf { sealed: kamf, .. }) => {
                let derivation = codec::decode(last).unwrap_or(Derivation::NextHop {
                    sync_input: [0; 32],
                });
                host.ask(Kind::Batch, &batch(&[Call::Derive { kamf, derivation }]))
                    .unwrap();
            }
            _ => {}
        }
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    let mut add =
        |calls: &[Call<'_>]| seeds.push([&[Kind::Batch as u8], &batch(calls)[..]].concat());
    let (network, rand, autn) = (NETWORK, [1; 16], [2; 16]);
    for identity in &fixture::identities() {
        add(&[Call::Identify { identity, network }, Call::Ticket]);
    }
    for (index, record) in fixture::subscribers().map(fixture::sealed_record) {
        let card = SealedCard {
            index,
            record: &record,
        };
        add(&[Call::Resync {
            card,
            rand,
            auts: [3; 14],
        }]);
        for delivery in [Delivery::Local { eap_id: 1 }, Delivery::Export] {
            add(&[Call::Challenge {
                card,
                sqn: [4; 6],
                network,
                delivery,
            }]);
        }
    }
    let supi = "imsi-001010000000001";
    for keys in [
        VectorKeys::Aka {
            xres_star: [5; 16],
            kausf: [6; 32],
        },
        VectorKeys::Eap {
            xres: &[5; 8],
            ck_prime: [6; 16],
            ik_prime: [7; 16],
        },
    ] {
        let vector = Handover::Clear(Vector {
            supi,
            network,
            rand,
            autn,
            keys,
        });
        add(&[Call::Adopt { vector, eap_id: 1 }]);
    }
    add(&[Call::Anchor {
        key: Handover::Clear(AnchorKey {
            supi,
            kseaf: [8; 32],
        }),
        abba: &[0, 0],
    }]);
    seeds
}
