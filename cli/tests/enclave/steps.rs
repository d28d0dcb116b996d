//! The steps of an honest authentication, for tests to stray from.

use corekeep_aka::sim::{AkaAnswer, EapAnswer};
use corekeep_aka::{ServingNetwork, Sqn};
use corekeep_wire::auth::{
    Answer, Call, Delivery, Derivation, Handover, Prompt, Reply, SealedCard, Vector, Verdict,
};
use corekeep_wire::codec;
use corekeep_wire::peer::Ticket;

use crate::channel::{Enclave, Replied};
use crate::world::{Card, NETWORK, World};

pub const LOCAL: Delivery = Delivery::Local { eap_id: 5 };
pub const ABBA: &[u8] = &[0, 0];
pub const NAS: Derivation = Derivation::Nas {
    ciphering: 1,
    integrity: 2,
};

/// A challenge, with the phone's right answer and its KSEAF.
#[derive(Clone)]
pub struct Pending {
    pub context: Vec<u8>,
    pub res_star: Option<[u8; 16]>,
    pub eap: Vec<u8>,
    pub kseaf: [u8; 32],
}

pub fn identify(identity: &str) -> Call<'_> {
    Call::Identify {
        identity,
        network: NETWORK,
    }
}

pub fn challenge<'a>(card: SealedCard<'a>, delivery: Delivery<'a>) -> Call<'a> {
    Call::Challenge {
        card,
        sqn: [0, 0, 0, 0, 1, 0],
        network: NETWORK,
        delivery,
    }
}

pub fn adopt<'a>(vector: Handover<'a, Vector<'a>>) -> Call<'a> {
    Call::Adopt { vector, eap_id: 5 }
}

impl Pending {
    /// Has the phone answer the challenge in `replied`.
    pub fn new(card: &Card, replied: &Replied) -> Self {
        let Reply::Challenge(challenge) = replied.reply() else {
            panic!("not a challenge")
        };
        let network = ServingNetwork::parse(NETWORK).unwrap();
        let (res_star, eap, kseaf) = match challenge.prompt {
            Prompt::Aka { autn, .. } => {
                match card.phone().answer_5g_aka(&challenge.rand, &autn, &network) {
                    AkaAnswer::Response {
                        res_star, kseaf, ..
                    } => (Some(*res_star.as_bytes()), Vec::new(), kseaf),
                    other => panic!("the phone answered {other:?}"),
                }
            }
            Prompt::Eap(request) => match card.phone().answer_eap(request, &network) {
                Ok(EapAnswer::Response { packet, kseaf, .. }) => {
                    (None, packet.as_bytes().into(), kseaf)
                }
                other => panic!("the phone answered {other:?}"),
            },
        };
        Self {
            context: challenge.context.into(),
            res_star,
            eap,
            kseaf: *kseaf.as_bytes(),
        }
    }

    pub fn confirm<'a>(&'a self, recipient: Option<Ticket<'a>>) -> Call<'a> {
        let answer = match self.res_star {
            Some(_) => Answer::ResStar(self.res_star),
            None => Answer::Eap(&self.eap),
        };
        Call::Confirm {
            context: &self.context,
            answer,
            recipient,
        }
    }

    #[track_caller]
    pub fn assert_success(&self, card: &Card, replied: &Replied) {
        let Reply::Verdict(Verdict::Success {
            supi,
            key: Handover::Clear(key),
        }) = replied.reply()
        else {
            panic!("the authentication failed");
        };
        assert_eq!((supi, key.kseaf), (card.supi(), self.kseaf));
    }
}

impl Enclave {
    pub fn begin(&mut self, card: &Card) -> Pending {
        Pending::new(card, &self.call(challenge(card.sealed(), LOCAL)))
    }

    #[track_caller]
    pub fn finish(&mut self, card: &Card, pending: &Pending) {
        pending.assert_success(card, &self.call(pending.confirm(None)));
    }

    #[track_caller]
    pub fn authenticate(&mut self, card: &Card) {
        let pending = self.begin(card);
        self.finish(card, &pending);
    }
}

impl Replied {
    pub fn ticket(&self) -> Ticket<'_> {
        let Reply::Ticket(ticket) = self.reply() else {
            panic!("not a ticket")
        };
        ticket
    }

    pub fn vector(&self) -> Handover<'_, Vector<'_>> {
        let Reply::Vector { vector, .. } = self.reply() else {
            panic!("not a vector")
        };
        vector
    }

    /// The call that hands this verdict's key to an AMF.
    pub fn anchor(&self) -> Call<'_> {
        let Reply::Verdict(Verdict::Success { key, .. }) = self.reply() else {
            panic!("not a success")
        };
        Call::Anchor { key, abba: ABBA }
    }

    /// The call that derives the NAS keys from this KAMF.
    pub fn derive(&self) -> Call<'_> {
        let Reply::Kamf { sealed, .. } = self.reply() else {
            panic!("not a KAMF")
        };
        Call::Derive {
            kamf: sealed,
            derivation: NAS,
        }
    }
}

/// Every kind of call about `card`, each of which an enclave with every role would carry out now,
/// if it may export vectors. `ask` reaches that enclave.
pub fn every_call(
    world: &World,
    card: &Card,
    mut ask: impl FnMut(Call<'_>) -> Replied,
) -> Vec<Vec<u8>> {
    let tickets = [(); 4].map(|()| ask(Call::Ticket));
    let pending = [(); 4].map(|()| Pending::new(card, &ask(challenge(card.sealed(), LOCAL))));
    let exported = ask(challenge(card.sealed(), Delivery::Export));
    let parcel = ask(challenge(
        card.sealed(),
        Delivery::Peer(tickets[0].ticket()),
    ));
    let clear_key = ask(pending[0].confirm(None));
    let sealed_key = ask(pending[1].confirm(Some(tickets[1].ticket())));
    let kamf = ask(clear_key.anchor());

    let Handover::Clear(Vector { rand, autn, .. }) = exported.vector() else {
        panic!("it is sealed")
    };
    let mut ahead = card.phone().with_sqn(Sqn::from_u64(1 << 20).unwrap());
    let network = ServingNetwork::parse(NETWORK).unwrap();
    let AkaAnswer::SyncFailure { auts } = ahead.answer_5g_aka(&rand, &autn, &network) else {
        panic!("the card took an old SQN");
    };
    let sucis = world.home_keys.each_ref().map(|key| card.suci(key));
    [
        identify(card.supi()),
        identify(&sucis[0]),
        identify(&sucis[1]),
        Call::Resync {
            card: card.sealed(),
            rand,
            auts,
        },
        challenge(card.sealed(), LOCAL),
        challenge(card.sealed(), Delivery::Export),
        challenge(card.sealed(), Delivery::Peer(tickets[2].ticket())),
        adopt(exported.vector()),
        adopt(parcel.vector()),
        pending[2].confirm(None),
        pending[3].confirm(Some(tickets[3].ticket())),
        Call::Ticket,
        clear_key.anchor(),
        sealed_key.anchor(),
        kamf.derive(),
    ]
    .iter()
    .map(codec::encode)
    .collect()
}
