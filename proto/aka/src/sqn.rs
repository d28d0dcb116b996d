//! Sequence numbers (TS 33.102 Annex C, the profile of C.3.2).

use crate::secret::part;

const IND_BITS: u32 = 5;

/// A 48-bit sequence number: 43 bits of SEQ, which counts, then 5 of IND, which picks the slot in
/// which the card remembers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sqn(u64);

impl Sqn {
    /// Where a new card starts. It is never issued.
    pub const ZERO: Self = Self(0);
    /// The largest SQN.
    pub const MAX: Self = Self((1 << 48) - 1);
    /// Δ: how far a card lets SEQ run ahead of the highest that it has accepted (C.2.1).
    pub const MAX_SEQ_JUMP: u64 = 1 << 28;
    /// How many values IND takes.
    pub const IND_SLOTS: usize = 1 << IND_BITS;

    /// Returns `None` if the value needs more than 48 bits.
    pub const fn from_u64(value: u64) -> Option<Self> {
        if value <= Self::MAX.0 {
            Some(Self(value))
        } else {
            None
        }
    }

    /// The whole number, SEQ and IND.
    pub const fn to_u64(self) -> u64 {
        self.0
    }

    /// From big-endian bytes.
    pub fn from_bytes(bytes: [u8; 6]) -> Self {
        Self(
            bytes
                .into_iter()
                .fold(0, |value, byte| value << 8 | u64::from(byte)),
        )
    }

    /// As big-endian bytes.
    pub fn to_bytes(self) -> [u8; 6] {
        part::<2, 6, 8>(&self.0.to_be_bytes())
    }

    /// The counting part.
    pub const fn seq(self) -> u64 {
        self.0 >> IND_BITS
    }

    /// The slot, below [`IND_SLOTS`](Self::IND_SLOTS).
    pub fn ind(self) -> usize {
        usize::from(self.0.to_le_bytes()[0]) % Self::IND_SLOTS
    }

    /// The SQN to issue after this one, or `None` when SEQ is exhausted.
    ///
    /// IND follows SEQ round the slots, so a card takes 32 successive vectors in any order.
    #[must_use]
    pub fn next(self) -> Option<Self> {
        let seq = self.seq() + 1;
        Self::from_u64((seq << IND_BITS) | (seq % (1 << IND_BITS)))
    }

    /// Given that `self` was issued last, and that a verified AUTS reports `card`, returns the SQN
    /// to continue from with [`next`](Self::next) (TS 33.102 6.3.5).
    ///
    /// | The card is | Result |
    /// |---|---|
    /// | ahead | `card` |
    /// | behind, but would accept `self.next()` | `self` |
    /// | too far behind for that | `card` if `answers_recent_challenge`, else `self` |
    ///
    /// An AUTS stays valid for ever, so without that condition a recorded one could wind the
    /// counter back.
    #[must_use]
    pub fn resynchronise(self, card: Self, answers_recent_challenge: bool) -> Self {
        let out_of_reach = self.seq() + 1 > card.seq() + Self::MAX_SEQ_JUMP;
        if out_of_reach && answers_recent_challenge {
            card
        } else {
            self.max(card)
        }
    }
}
