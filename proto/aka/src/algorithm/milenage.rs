use std::fmt;

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use subtle::ConstantTimeEq;
use zeroize::{ZeroizeOnDrop, Zeroizing};

use super::{Ak, Key, Outputs, Res};
use crate::secret::{part, xor};
use crate::{Rand, Sqn};

/// The rotation `r` in bits and the constant `c` of OUT1 to OUT5 (TS 35.206 4.1).
const OUT1: (u32, u128) = (64, 0);
const OUT2: (u32, u128) = (0, 1);
const OUT3: (u32, u128) = (32, 2);
const OUT4: (u32, u128) = (64, 4);
const OUT5: (u32, u128) = (96, 8);

/// The keys of a card that runs Milenage (TS 35.206) with the standard constants.
#[derive(Clone, ZeroizeOnDrop)]
pub struct Milenage {
    k: [u8; 16],
    opc: [u8; 16],
}

impl Milenage {
    /// From K and OPc.
    pub fn new(k: &[u8; 16], opc: &[u8; 16]) -> Self {
        Self { k: *k, opc: *opc }
    }

    /// From K and the operator's OP, which is not kept.
    pub fn from_op(k: &[u8; 16], op: &[u8; 16]) -> Self {
        let mut keys = Self::new(k, op);
        Aes128Enc::new(k.into()).encrypt_block((&mut keys.opc).into());
        keys.opc = xor(&keys.opc, op);
        keys
    }

    /// The subscriber key.
    pub fn k(&self) -> &[u8; 16] {
        &self.k
    }

    /// The operator key, as derived for this card.
    pub fn opc(&self) -> &[u8; 16] {
        &self.opc
    }

    pub(super) fn start(&self, rand: &Rand) -> Run<'_> {
        let cipher = Aes128Enc::new((&self.k).into());
        let mut temp = Zeroizing::new(xor(rand, &self.opc));
        cipher.encrypt_block((&mut *temp).into());
        Run {
            cipher,
            opc: &self.opc,
            temp,
        }
    }
}

impl PartialEq for Milenage {
    fn eq(&self, other: &Self) -> bool {
        (self.k.ct_eq(&other.k) & self.opc.ct_eq(&other.opc)).into()
    }
}

impl Eq for Milenage {}

impl fmt::Debug for Milenage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Milenage(..)")
    }
}

/// The key schedule and TEMP, which every function of one RAND uses.
pub(super) struct Run<'a> {
    cipher: Aes128Enc,
    opc: &'a [u8; 16],
    temp: Zeroizing<[u8; 16]>,
}

impl Run<'_> {
    pub(super) fn f1(&self, sqn: Sqn, amf: [u8; 2]) -> [u8; 8] {
        part::<0, 8, 16>(&self.out1(sqn, amf))
    }

    pub(super) fn f1_star(&self, sqn: Sqn, amf: [u8; 2]) -> [u8; 8] {
        part::<8, 8, 16>(&self.out1(sqn, amf))
    }

    pub(super) fn f2345(&self) -> Outputs {
        let out2 = self.out(OUT2);
        Outputs {
            res: Res::collect(part::<8, 8, 16>(&out2)),
            ck: Key::collect(*self.out(OUT3)),
            ik: Key::collect(*self.out(OUT4)),
            ak: Ak(part::<0, 6, 16>(&out2)),
        }
    }

    pub(super) fn f5_star(&self) -> Ak {
        Ak(part::<0, 6, 16>(&self.out(OUT5)))
    }

    fn out1(&self, sqn: Sqn, amf: [u8; 2]) -> Zeroizing<[u8; 16]> {
        let half = u128::from(sqn.to_u64() << 16 | u64::from(u16::from_be_bytes(amf)));
        let in1 = (half << 64 | half).to_be_bytes();
        self.encrypt(xor(&self.temp, &self.mix(&in1, OUT1)))
    }

    fn out(&self, constants: (u32, u128)) -> Zeroizing<[u8; 16]> {
        self.encrypt(self.mix(&self.temp, constants))
    }

    /// rot(input ⊕ OPc, r) ⊕ c.
    fn mix(&self, input: &[u8; 16], (r, c): (u32, u128)) -> [u8; 16] {
        (u128::from_be_bytes(xor(input, self.opc)).rotate_left(r) ^ c).to_be_bytes()
    }

    /// E(block) ⊕ OPc.
    fn encrypt(&self, block: [u8; 16]) -> Zeroizing<[u8; 16]> {
        let mut block = Zeroizing::new(block);
        self.cipher.encrypt_block((&mut *block).into());
        *block = xor(&block, self.opc);
        block
    }
}
