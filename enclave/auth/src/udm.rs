//! The UDM role: opens records, checks AUTS and makes vectors (TS 33.501 6.1.3).

use corekeep_aka::{Auts, EapVector, HeVector, Method, Rand, Sqn, Subscriber, verify_auts};
use corekeep_wire::auth::{
    AUSF, Delivery, Handover, Record, Refusal, Reply, SealedCard, UDM, Vector, VectorKeys,
};
use corekeep_wire::seal::{Label, Scratch};

use crate::{Auth, Exchange, Handled, peer_refusal};

impl Auth {
    fn open_card(&self, card: SealedCard<'_>) -> Result<Subscriber, Refusal> {
        self.require(UDM)?;
        // The label is checked first so that an old record is named as old even after a rotation.
        self.rules
            .admit(&Label::of(card.record).map_err(Refusal::Record)?)?;
        let record =
            Record::open(&self.record_keys, card.index, card.record).map_err(Refusal::Record)?;
        if record.suspended {
            return Err(Refusal::Suspended);
        }
        if !self.rules.terms.is_home(&record.subscriber.supi) {
            return Err(Refusal::ForeignSubscriber);
        }
        Ok(record.subscriber)
    }
}

impl Exchange<'_, '_> {
    pub(crate) fn resync(&mut self, card: SealedCard<'_>, rand: &Rand, auts: &Auts) -> Handled {
        let subscriber = self.auth.open_card(card)?;
        let sqn = verify_auts(&subscriber.credentials, rand, auts).map_err(|_| Refusal::BadAuts)?;
        self.reply(Reply::CardSqn(sqn.to_bytes()))
    }

    pub(crate) fn make_vector(
        &mut self,
        card: SealedCard<'_>,
        sqn: [u8; 6],
        network: &str,
        delivery: Delivery<'_>,
    ) -> Handled {
        let subscriber = self.auth.open_card(card)?;
        let (name, network) = (network, self.auth.serving_network(network)?);
        // Drawn here, so that the host cannot recompute the keys of a session that it recorded.
        let rand: Rand = self.worker.random.bytes();
        let (supi, sqn) = (subscriber.supi.as_str(), Sqn::from_bytes(sqn));
        let vector = |autn, keys| Vector {
            supi,
            network: name,
            rand,
            autn,
            keys,
        };
        match subscriber.method {
            Method::FiveGAka => {
                let made = HeVector::generate(&subscriber, sqn, &rand, &network);
                let (xres_star, kausf) = (*made.xres_star.as_bytes(), *made.kausf.as_bytes());
                self.deliver(
                    vector(made.autn, VectorKeys::Aka { xres_star, kausf }),
                    delivery,
                )
            }
            Method::EapAkaPrime => {
                let made = EapVector::generate(&subscriber, sqn, &rand, &network);
                let keys = VectorKeys::Eap {
                    xres: made.xres.as_bytes(),
                    ck_prime: *made.ck_prime.as_bytes(),
                    ik_prime: *made.ik_prime.as_bytes(),
                };
                self.deliver(vector(made.autn, keys), delivery)
            }
        }
    }

    fn deliver(&mut self, vector: Vector<'_>, delivery: Delivery<'_>) -> Handled {
        let (rand, eap) = (vector.rand, matches!(vector.keys, VectorKeys::Eap { .. }));
        match delivery {
            Delivery::Local { eap_id } => self.challenge(&vector, eap_id),
            Delivery::Export if self.auth.rules.terms.export_vectors => self.reply(Reply::Vector {
                rand,
                eap,
                vector: Handover::Clear(vector),
            }),
            Delivery::Export => Err(Refusal::ExportForbidden),
            Delivery::Peer(ticket) => {
                let mut scratch = Scratch::default();
                let parcel = self
                    .instance
                    .send(&ticket, AUSF, &vector, &mut scratch)
                    .map_err(peer_refusal)?;
                self.reply(Reply::Vector {
                    rand,
                    eap,
                    vector: Handover::Sealed(parcel),
                })
            }
        }
    }
}
