use subtle::ConstantTimeEq;

use crate::algorithm::Outputs;
use crate::secret::{part, xor};
use crate::vectors::make_auts;
use crate::{Autn, Auts, Credentials, Rand, Sqn};

/// A card that checks challenges as TS 33.102 6.3.3 and C.2 say, with no age limit on SEQ.
#[derive(Clone, Debug)]
pub struct Usim {
    credentials: Credentials,
    /// The highest SEQ accepted with each IND.
    slots: [u64; Sqn::IND_SLOTS],
    highest: Sqn,
}

/// Why a card refused a challenge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UsimError {
    /// The network does not hold this card's keys.
    #[error("the challenge has a wrong MAC")]
    MacFailure,
    /// The challenge is genuine, but its SQN is used or too far ahead.
    #[error("the challenge's SQN is not fresh")]
    SyncFailure(Auts),
}

impl Usim {
    /// A card that has never been used.
    pub fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            slots: [0; Sqn::IND_SLOTS],
            highest: Sqn::ZERO,
        }
    }

    /// Makes the card act as if it had accepted everything up to `sqn`, and nothing later.
    pub fn set_sqn(&mut self, sqn: Sqn) {
        self.slots.fill(sqn.seq());
        self.highest = sqn;
    }

    /// SQN_MS, the highest SQN that the card has accepted.
    pub fn sqn(&self) -> Sqn {
        self.highest
    }

    /// The AUTHENTICATE command.
    pub fn authenticate(&mut self, rand: &Rand, autn: &Autn) -> Result<Outputs, UsimError> {
        let functions = self.credentials.functions(rand);
        let outputs = functions.f2345();
        let sqn = Sqn::from_bytes(xor(&part::<0, 6, 16>(autn), outputs.ak.as_bytes()));
        if !bool::from(functions.f1(sqn, part::<6, 2, 16>(autn)).ct_eq(&autn[8..])) {
            return Err(UsimError::MacFailure);
        }
        let slot = &mut self.slots[sqn.ind()];
        if sqn.seq() <= *slot || sqn.seq() > self.highest.seq() + Sqn::MAX_SEQ_JUMP {
            return Err(UsimError::SyncFailure(make_auts(&functions, self.highest)));
        }
        *slot = sqn.seq();
        self.highest = self.highest.max(sqn);
        Ok(outputs)
    }
}
