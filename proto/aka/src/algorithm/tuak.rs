use std::fmt;
use std::ops::Range;

use keccak::Keccak;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Ak, Key, Outputs, Res};
use crate::{Rand, Sqn};

/// The top two bits of INSTANCE, which tell the functions apart (TS 35.231 6.1 to 6.5).
const TOPC: u8 = 0x00;
const F1: u8 = 0x00;
const F1_STAR: u8 = 0x80;
const F2345: u8 = 0x40;
const F5_STAR: u8 = 0xc0;

/// The keys of a card that runs TUAK (TS 35.231).
#[derive(Clone)]
pub struct Tuak {
    k: Key,
    topc: Zeroizing<[u8; 32]>,
    params: TuakParams,
}

impl Tuak {
    /// From K, of 16 or 32 bytes, and TOPc.
    pub fn new(k: &[u8], topc: &[u8; 32], params: TuakParams) -> Result<Self, TuakError> {
        let k = Key::from_bytes(k).ok_or(TuakError::KeySize)?;
        Ok(Self {
            k,
            topc: Zeroizing::new(*topc),
            params,
        })
    }

    /// From K, of 16 or 32 bytes, and the operator's TOP, which is not kept.
    pub fn from_top(k: &[u8], top: &[u8; 32], params: TuakParams) -> Result<Self, TuakError> {
        let mut keys = Self::new(k, top, params)?;
        *keys.topc = keys.permute(TOPC, &[0; 16], Sqn::ZERO, [0; 2]).array(0);
        Ok(keys)
    }

    /// The subscriber key.
    pub fn k(&self) -> &[u8] {
        self.k.as_bytes()
    }

    /// The operator key, as derived for this card.
    pub fn topc(&self) -> &[u8; 32] {
        &self.topc
    }

    /// The card's output sizes and iteration count.
    pub fn params(&self) -> TuakParams {
        self.params
    }

    /// MAC-A of `N` bytes: 8, as in AUTN, or 16 or 32.
    pub fn f1<const N: usize>(&self, rand: &Rand, sqn: Sqn, amf: [u8; 2]) -> [u8; N] {
        self.mac(F1, rand, sqn, amf)
    }

    /// MAC-S of `N` bytes: 8, as in AUTS, or 16 or 32.
    pub fn f1_star<const N: usize>(&self, rand: &Rand, sqn: Sqn, amf: [u8; 2]) -> [u8; N] {
        self.mac(F1_STAR, rand, sqn, amf)
    }

    pub(super) fn f2345(&self, rand: &Rand) -> Outputs {
        let TuakParams {
            res_bits,
            ck_bits,
            ik_bits,
            ..
        } = self.params;
        let [res, ck, ik] = [res_bits, ck_bits, ik_bits].map(|bits| usize::from(bits / 8));
        let instance = F2345 | size_bits(res) | u8::from(ck == 32) << 2 | u8::from(ik == 32) << 1;
        let state = self.permute(instance, rand, Sqn::ZERO, [0; 2]);
        Outputs {
            res: Res::collect(state.field(0..res)),
            ck: Key::collect(state.field(32..32 + ck)),
            ik: Key::collect(state.field(64..64 + ik)),
            ak: Ak(state.array(96)),
        }
    }

    pub(super) fn f5_star(&self, rand: &Rand) -> Ak {
        Ak(self.permute(F5_STAR, rand, Sqn::ZERO, [0; 2]).array(96))
    }

    fn mac<const N: usize>(&self, function: u8, rand: &Rand, sqn: Sqn, amf: [u8; 2]) -> [u8; N] {
        const { assert!(matches!(N, 8 | 16 | 32), "a TUAK MAC has 8, 16 or 32 bytes") };
        self.permute(function | size_bits(N), rand, sqn, amf)
            .array(0)
    }

    /// Every function lays its input out alike, with zeros for the fields that it lacks.
    fn permute(&self, instance: u8, rand: &Rand, sqn: Sqn, amf: [u8; 2]) -> State {
        let mut state = State(Zeroizing::new([0; 25]));
        state.put(0, self.topc());
        state.put(32, &[instance | u8::from(self.k().len() == 32)]);
        state.put(33, b"TUAK1.0");
        state.put(40, rand);
        state.put(56, &amf);
        state.put(58, &sqn.to_bytes());
        state.put(64, self.k());
        // The padding of a sponge with a rate of 136 bytes.
        state.put(96, &[0x1f]);
        state.put(135, &[0x80]);
        Keccak::new().with_f1600(|f1600| {
            for _ in 0..self.params.keccak_iterations {
                f1600(&mut state.0);
            }
        });
        state
    }
}

impl PartialEq for Tuak {
    fn eq(&self, other: &Self) -> bool {
        let keys = self.k().ct_eq(other.k()) & self.topc().ct_eq(other.topc());
        bool::from(keys) & (self.params == other.params)
    }
}

impl Eq for Tuak {}

impl fmt::Debug for Tuak {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuak")
            .field("params", &self.params)
            .finish_non_exhaustive()
    }
}

/// How INSTANCE states the length, here in bytes, of a MAC or RES.
fn size_bits(len: usize) -> u8 {
    match len {
        8 => 0x08,
        16 => 0x10,
        32 => 0x20,
        _ => 0,
    }
}

/// Keccak's state. TUAK writes and reads each field with its last byte first.
struct State(Zeroizing<[u64; 25]>);

impl State {
    fn put(&mut self, start: usize, field: &[u8]) {
        for (at, byte) in (start..).zip(field.iter().rev()) {
            self.0[at / 8] |= u64::from(*byte) << (at % 8 * 8);
        }
    }

    fn field(&self, range: Range<usize>) -> impl Iterator<Item = u8> {
        range.rev().map(|at| self.byte(at))
    }

    fn array<const N: usize>(&self, start: usize) -> [u8; N] {
        std::array::from_fn(|i| self.byte(start + N - 1 - i))
    }

    fn byte(&self, at: usize) -> u8 {
        self.0[at / 8].to_le_bytes()[at % 8]
    }
}

/// What an operator may choose in TUAK (TS 35.231 5.1, 7.2). The default is a RES of 64 bits, CK
/// and IK of 128, and one iteration.
///
/// The size of the MACs is an argument of [`Tuak::f1`] instead: authentication has room for 64
/// bits only, so no card's credentials can ask for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TuakParams {
    res_bits: u16,
    ck_bits: u16,
    ik_bits: u16,
    keccak_iterations: u8,
}

impl TuakParams {
    /// RES has 32, 64, 128 or 256 bits; CK and IK have 128 or 256; Keccak runs at least once.
    pub fn new(
        res_bits: u16,
        ck_bits: u16,
        ik_bits: u16,
        keccak_iterations: u8,
    ) -> Result<Self, TuakError> {
        if !matches!(res_bits, 32 | 64 | 128 | 256) {
            Err(TuakError::ResSize)
        } else if !matches!((ck_bits, ik_bits), (128 | 256, 128 | 256)) {
            Err(TuakError::KeySize)
        } else if keccak_iterations == 0 {
            Err(TuakError::Iterations)
        } else {
            Ok(Self {
                res_bits,
                ck_bits,
                ik_bits,
                keccak_iterations,
            })
        }
    }

    /// The size of RES.
    pub fn res_bits(self) -> u16 {
        self.res_bits
    }

    /// The size of CK.
    pub fn ck_bits(self) -> u16 {
        self.ck_bits
    }

    /// The size of IK.
    pub fn ik_bits(self) -> u16 {
        self.ik_bits
    }

    /// How many times each function applies the permutation.
    pub fn keccak_iterations(self) -> u8 {
        self.keccak_iterations
    }

    /// For storage: the sizes of RES, CK and IK in bytes, then the iterations.
    pub fn to_bytes(self) -> [u8; 4] {
        let [res, ck, ik] =
            [self.res_bits, self.ck_bits, self.ik_bits].map(|bits| (bits / 8).to_le_bytes()[0]);
        [res, ck, ik, self.keccak_iterations]
    }

    /// The inverse of [`to_bytes`](Self::to_bytes).
    pub fn from_bytes([res, ck, ik, iterations]: [u8; 4]) -> Result<Self, TuakError> {
        let [res, ck, ik] = [res, ck, ik].map(|bytes| u16::from(bytes) * 8);
        Self::new(res, ck, ik, iterations)
    }
}

impl Default for TuakParams {
    fn default() -> Self {
        Self {
            res_bits: 64,
            ck_bits: 128,
            ik_bits: 128,
            keccak_iterations: 1,
        }
    }
}

/// Why a TUAK key or parameter was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TuakError {
    /// K, CK or IK has a size that TUAK lacks.
    #[error("TUAK's K, CK and IK each have 128 or 256 bits")]
    KeySize,
    /// RES has a size that TUAK lacks.
    #[error("TUAK's RES has 32, 64, 128 or 256 bits")]
    ResSize,
    /// With no iteration the outputs would be the keys themselves.
    #[error("TUAK takes 1 to 255 Keccak iterations")]
    Iterations,
}
