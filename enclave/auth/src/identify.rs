//! Turns a batch's identities into blinded indexes. The SUPIs stay here.

use corekeep_aka::{Identity, Suci, Supi, deconceal_batch};
use corekeep_curves::x25519::BATCH;
use corekeep_wire::auth::{Call, GPU, Index, Refusal, Reply, UDM};
use corekeep_wire::codec;
use corekeep_wire::frame::{Items, MAX_ITEMS};
use corekeep_wire::peer::Parcel;
use corekeep_wire::seal::Scratch;

use crate::{Auth, Exchange, Handled};

/// For each call of a batch, its result if it is a [`Call::Identify`].
pub(crate) type Indexes = [Option<Result<Index, Refusal>>; MAX_ITEMS];

impl Auth {
    #[inline(never)]
    pub(crate) fn identify_all(&self, calls: Items<'_>) -> Indexes {
        let mut indexes: Indexes = [None; MAX_ITEMS];
        let mut calls = calls.enumerate();
        while let Some(first) = self.next_suci(&mut calls, &mut indexes) {
            let (mut places, mut sucis, mut filled) = ([first.0; BATCH], [first.1; BATCH], 1);
            while filled < BATCH
                && let Some(next) = self.next_suci(&mut calls, &mut indexes)
            {
                (places[filled], sucis[filled]) = next;
                filled += 1;
            }
            deconceal_batch(
                &self.home_keys,
                self.backend,
                &sucis[..filled],
                |lane, supi| {
                    indexes[places[lane]] = Some(
                        supi.map_err(Refusal::from)
                            .and_then(|supi| self.index(&supi)),
                    );
                },
            );
        }
        indexes
    }

    /// Finds the next SUCI, and settles on the way the identities that need no deconcealing.
    fn next_suci<'a>(
        &self,
        calls: &mut impl Iterator<Item = (usize, &'a [u8])>,
        indexes: &mut Indexes,
    ) -> Option<(usize, Suci<'a>)> {
        for (place, call) in calls {
            let Ok(Call::Identify { identity, network }) = codec::decode(call) else {
                continue;
            };
            let identity = (self.require(UDM))
                .and_then(|()| self.serving_network(network))
                .and_then(|_| Identity::parse(identity).map_err(|_| Refusal::MalformedIdentity));
            indexes[place] = Some(match identity {
                Ok(Identity::Suci(suci)) => return Some((place, suci)),
                Ok(Identity::Supi(supi)) => self.index(&supi),
                Err(refusal) => Err(refusal),
            });
        }
        None
    }

    fn index(&self, supi: &Supi) -> Result<Index, Refusal> {
        if !self.rules.terms.is_home(supi) {
            return Err(Refusal::ForeignSubscriber);
        }
        Ok(self
            .index_key
            .as_ref()
            .ok_or(Refusal::WrongRole)?
            .index(supi))
    }
}

impl Exchange<'_, '_> {
    /// The parcel may come again: it tells the host nothing that its SUCI does not.
    #[inline(never)]
    pub(crate) fn recognise(&mut self, parcel: &Parcel<'_>, network: &str) -> Handled {
        self.auth.require_gpu()?;
        self.auth.serving_network(network)?;
        let mut scratch = Scratch::default();
        let supi: &str = self
            .instance
            .read(parcel, GPU, &mut scratch)
            .map_err(crate::peer_refusal)?;
        let supi = supi
            .trim_end_matches(' ')
            .parse()
            .map_err(|_| Refusal::BadParcel)?;
        self.reply(Reply::Index(self.auth.index(&supi)?))
    }
}
