//! Authentication vectors, and the card's answer to a stale one (TS 33.501 6.1.3, TS 33.102 6.3).

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::algorithm::{Functions, Key, Outputs};
use crate::kdf::{Fc, Prf};
use crate::secret::{part, secret, xor};
use crate::{Credentials, Kausf, Res, ServingNetwork, Sqn, Subscriber};

/// The random challenge.
pub type Rand = [u8; 16];
/// The network's token: SQN ⊕ AK, AMF and MAC-A.
pub type Autn = [u8; 16];
/// The card's request to resynchronise: its SQN ⊕ AK*, and MAC-S.
pub type Auts = [u8; 14];

/// In the AMF's first byte, marks a vector as unfit for 2G and 3G (TS 33.102 Annex H).
pub(crate) const SEPARATION_BIT: u8 = 0x80;

/// The home environment's vector for 5G-AKA (TS 33.501 6.1.3.2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HeVector {
    /// The challenge.
    pub rand: Rand,
    /// The network's token.
    pub autn: Autn,
    /// The response that the phone must give.
    pub xres_star: ResStar,
    /// The key that both ends then hold.
    pub kausf: Kausf,
}

impl HeVector {
    /// `rand` must be fresh and unpredictable, and `sqn` never used before.
    pub fn generate(
        subscriber: &Subscriber,
        sqn: Sqn,
        rand: &Rand,
        network: &ServingNetwork<'_>,
    ) -> Self {
        let (autn, outputs) = challenge(subscriber, sqn, rand);
        Self::from_outputs(&outputs, rand, &autn, network)
    }

    /// What the network and the phone both compute from the card's outputs (A.2, A.4).
    pub(crate) fn from_outputs(
        outputs: &Outputs,
        rand: &Rand,
        autn: &Autn,
        network: &ServingNetwork<'_>,
    ) -> Self {
        let prf = Prf::new(&[outputs.ck.as_bytes(), outputs.ik.as_bytes()]);
        let name = network.as_bytes();
        let response = prf.derive(Fc::ResStar, &[name, rand, outputs.res.as_bytes()]);
        Self {
            rand: *rand,
            autn: *autn,
            xres_star: ResStar(part::<16, 16, 32>(&response)),
            kausf: Kausf::from_bytes(&prf.derive(Fc::Kausf, &[name, &autn[..6]])),
        }
    }

    /// What the serving network is given to check the response with.
    pub fn hxres_star(&self) -> [u8; 16] {
        self.xres_star.hash(&self.rand)
    }
}

secret! {
    /// RES* or XRES*. `==` takes constant time.
    ResStar[16]
}

impl ResStar {
    /// HRES* or HXRES* (TS 33.501 A.5).
    pub fn hash(&self, rand: &Rand) -> [u8; 16] {
        part::<16, 16, 32>(
            &Sha256::new()
                .chain_update(rand)
                .chain_update(self.0)
                .finalize()
                .into(),
        )
    }
}

/// The transformed vector for EAP-AKA' (TS 33.501 6.1.3.1).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EapVector {
    /// The challenge.
    pub rand: Rand,
    /// The network's token.
    pub autn: Autn,
    /// The response that the phone must give.
    pub xres: Res,
    /// CK'.
    pub ck_prime: PrimeKey,
    /// IK'.
    pub ik_prime: PrimeKey,
}

impl EapVector {
    /// `rand` must be fresh and unpredictable, and `sqn` never used before.
    pub fn generate(
        subscriber: &Subscriber,
        sqn: Sqn,
        rand: &Rand,
        network: &ServingNetwork<'_>,
    ) -> Self {
        let (autn, outputs) = challenge(subscriber, sqn, rand);
        let (ck_prime, ik_prime) = ck_ik_prime(&outputs.ck, &outputs.ik, network.as_bytes(), &autn);
        Self {
            rand: *rand,
            autn,
            xres: outputs.res,
            ck_prime,
            ik_prime,
        }
    }
}

secret! {
    /// CK' or IK'.
    PrimeKey[16]
}

/// CK' and IK', which bind CK and IK to a network's name (TS 33.501 A.3, TS 33.402 A.2).
pub fn ck_ik_prime(ck: &Key, ik: &Key, network_name: &[u8], autn: &Autn) -> (PrimeKey, PrimeKey) {
    let both = Prf::new(&[ck.as_bytes(), ik.as_bytes()])
        .derive(Fc::CkIkPrime, &[network_name, &autn[..6]]);
    (
        PrimeKey(part::<0, 16, 32>(&both)),
        PrimeKey(part::<16, 16, 32>(&both)),
    )
}

/// Checks the AUTS with which a card answered `rand`, and returns the card's SQN
/// (TS 33.102 6.3.5). [`Sqn::resynchronise`] decides what follows.
pub fn verify_auts(credentials: &Credentials, rand: &Rand, auts: &Auts) -> Result<Sqn, BadAuts> {
    let functions = credentials.functions(rand);
    let sqn = Sqn::from_bytes(xor(&part::<0, 6, 14>(auts), functions.f5_star().as_bytes()));
    bool::from(make_auts(&functions, sqn).ct_eq(auts))
        .then_some(sqn)
        .ok_or(BadAuts)
}

/// The AUTS did not come from this subscriber's card in answer to this RAND.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the AUTS has a wrong MAC for this subscriber and RAND")]
pub struct BadAuts;

/// MAC-S covers an AMF of zeros, whatever the challenge had (TS 33.102 6.3.3).
pub(crate) fn make_auts(functions: &Functions<'_>, sqn: Sqn) -> Auts {
    let mut auts = [0; 14];
    auts[..6].copy_from_slice(&xor(&sqn.to_bytes(), functions.f5_star().as_bytes()));
    auts[6..].copy_from_slice(&functions.f1_star(sqn, [0; 2]));
    auts
}

fn challenge(subscriber: &Subscriber, sqn: Sqn, rand: &Rand) -> (Autn, Outputs) {
    let amf = [subscriber.amf[0] | SEPARATION_BIT, subscriber.amf[1]];
    let functions = subscriber.credentials.functions(rand);
    let outputs = functions.f2345();
    let mut autn = [0; 16];
    autn[..6].copy_from_slice(&xor(&sqn.to_bytes(), outputs.ak.as_bytes()));
    autn[6..8].copy_from_slice(&amf);
    autn[8..].copy_from_slice(&functions.f1(sqn, amf));
    (autn, outputs)
}
