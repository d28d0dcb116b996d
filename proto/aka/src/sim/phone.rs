use super::{Usim, UsimError};
use crate::eap::packet::{
    AT_AUTN, AT_AUTS, AT_KDF, AT_KDF_INPUT, AT_MAC, AT_RAND, AT_RES, AUTHENTICATION_REJECT,
    CHALLENGE, KDF_AKA_PRIME, REQUEST, RESPONSE, Received, SYNCHRONIZATION_FAILURE, length_field,
};
use crate::eap::{EapError, MasterKey, Packet};
use crate::vectors::{SEPARATION_BIT, ck_ik_prime};
use crate::{
    Autn, Auts, ConcealError, HeVector, HomePublicKey, Kausf, Kseaf, Plmn, Rand, ResStar,
    ServingNetwork, Sqn, Subscriber, Supi, conceal,
};

/// A phone with its card. It answers either method, and owns no heap memory.
#[derive(Clone, Debug)]
pub struct Phone {
    supi: Supi,
    usim: Usim,
}

/// What a phone makes of a 5G-AKA challenge (TS 24.501 5.4.1.3).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AkaAnswer {
    /// The network proved itself.
    Response {
        /// What to send.
        res_star: ResStar,
        /// The phone's own KAUSF.
        kausf: Kausf,
        /// The phone's own KSEAF.
        kseaf: Kseaf,
    },
    /// The card wants a newer SQN.
    SyncFailure {
        /// What to send.
        auts: Auts,
    },
    /// The network does not hold the card's keys.
    MacFailure,
    /// The separation bit is clear, so the vector was not made for 5G.
    Non5gChallenge,
}

/// What a phone makes of an EAP-Request/AKA'-Challenge (TS 24.501 5.4.1.2.2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EapAnswer {
    /// The network proved itself.
    Response {
        /// EAP-Response/AKA'-Challenge.
        packet: Packet,
        /// The phone's own KAUSF.
        kausf: Kausf,
        /// The phone's own KSEAF.
        kseaf: Kseaf,
    },
    /// The card wants a newer SQN.
    SyncFailure {
        /// EAP-Response/AKA'-Synchronization-Failure.
        packet: Packet,
    },
    /// AUTN, its separation bit, the network's name or the key derivation function is wrong.
    Reject {
        /// EAP-Response/AKA'-Authentication-Reject.
        packet: Packet,
    },
}

impl EapAnswer {
    /// What to send.
    pub fn packet(&self) -> &[u8] {
        let (Self::Response { packet, .. }
        | Self::SyncFailure { packet }
        | Self::Reject { packet }) = self;
        packet.as_bytes()
    }
}

impl Phone {
    /// A phone with this subscriber's card, unused.
    pub fn new(subscriber: &Subscriber) -> Self {
        Self {
            supi: subscriber.supi.clone(),
            usim: Usim::new(subscriber.credentials.clone()),
        }
    }

    /// The same phone, with a card that has accepted everything up to `sqn`.
    #[must_use]
    pub fn with_sqn(mut self, sqn: Sqn) -> Self {
        self.usim.set_sqn(sqn);
        self
    }

    /// Who it is.
    pub fn supi(&self) -> &Supi {
        &self.supi
    }

    /// Its card.
    pub fn usim(&self) -> &Usim {
        &self.usim
    }

    /// Its card, to change.
    pub fn usim_mut(&mut self) -> &mut Usim {
        &mut self.usim
    }

    /// Its SUCI, as [`conceal`] makes it with the default routing indicator, `0`.
    pub fn suci(
        &self,
        home: &Plmn,
        key: Option<&HomePublicKey>,
        ephemeral_secret: &[u8; 32],
    ) -> Result<String, ConcealError> {
        conceal(&self.supi, home, "0", key, ephemeral_secret)
    }

    /// Answers a 5G-AKA challenge that it received in `network`.
    pub fn answer_5g_aka(
        &mut self,
        rand: &Rand,
        autn: &Autn,
        network: &ServingNetwork<'_>,
    ) -> AkaAnswer {
        if !is_for_5g(autn) {
            return AkaAnswer::Non5gChallenge;
        }
        match self.usim.authenticate(rand, autn) {
            Ok(outputs) => {
                let HeVector {
                    xres_star, kausf, ..
                } = HeVector::from_outputs(&outputs, rand, autn, network);
                AkaAnswer::Response {
                    res_star: xres_star,
                    kseaf: kausf.kseaf(network),
                    kausf,
                }
            }
            Err(UsimError::SyncFailure(auts)) => AkaAnswer::SyncFailure { auts },
            Err(UsimError::MacFailure) => AkaAnswer::MacFailure,
        }
    }

    /// Answers an EAP request that it received in `network`. An error stands for a packet that is
    /// malformed or has a wrong AT_MAC, to which a real phone would send a client error.
    pub fn answer_eap(
        &mut self,
        request: &[u8],
        network: &ServingNetwork<'_>,
    ) -> Result<EapAnswer, EapError> {
        let request = Received::parse(request, REQUEST, None)?;
        if request.subtype != CHALLENGE {
            return Err(EapError::Unexpected);
        }
        let [rand, autn, kdf, kdf_input, mac] =
            request.attributes([AT_RAND, AT_AUTN, AT_KDF, AT_KDF_INPUT, AT_MAC])?;
        let (rand, autn) = (rand.block()?, autn.block()?);
        let (name_len, padded_name) = kdf_input.counted()?;
        let name = padded_name.get(..name_len).ok_or(EapError::Malformed)?;

        let reply = |subtype| Packet::new(RESPONSE, request.identifier, subtype);
        let reject = || EapAnswer::Reject {
            packet: reply(AUTHENTICATION_REJECT),
        };
        if *kdf.exact()? != KDF_AKA_PRIME || name != network.as_bytes() || !is_for_5g(autn) {
            return Ok(reject());
        }
        let outputs = match self.usim.authenticate(rand, autn) {
            Ok(outputs) => outputs,
            Err(UsimError::MacFailure) => return Ok(reject()),
            Err(UsimError::SyncFailure([first, second, rest @ ..])) => {
                let packet = reply(SYNCHRONIZATION_FAILURE)
                    .with(AT_AUTS, [first, second], &rest)
                    .with(AT_KDF, KDF_AKA_PRIME, &[]);
                return Ok(EapAnswer::SyncFailure { packet });
            }
        };

        let (ck_prime, ik_prime) = ck_ik_prime(&outputs.ck, &outputs.ik, name, autn);
        let master = MasterKey::derive(&ck_prime, &ik_prime, self.supi.bare().as_bytes());
        let (k_aut, kausf, res) = (master.k_aut(), master.kausf(), outputs.res.as_bytes());
        request.verify(&mac, &k_aut)?;
        let packet = reply(CHALLENGE)
            .with(AT_RES, length_field(8 * res.len()), res)
            .signed(&k_aut);
        Ok(EapAnswer::Response {
            packet,
            kseaf: kausf.kseaf(network),
            kausf,
        })
    }
}

fn is_for_5g(autn: &Autn) -> bool {
    autn[6] & SEPARATION_BIT != 0
}
