//! The calls of the authentication enclave, and their replies.
//!
//! Messages borrow from the frame and own no heap memory, so a host cannot make an enclave allocate.

use serde::{Deserialize, Serialize};

use super::{Index, Refusal};
use crate::peer::{Parcel, Ticket};

/// One item of a batch.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Call<'a> {
    /// UDM: turns a SUCI or SUPI into a [`Reply::Index`].
    Identify {
        /// As the AMF sent it.
        identity: &'a str,
        /// The serving network name, checked now so that a refused request costs no SQN.
        network: &'a str,
    },
    /// UDM: checks an AUTS, and gives [`Reply::CardSqn`].
    Resync {
        /// The subscriber.
        card: SealedCard<'a>,
        /// The challenge that the card answered.
        rand: [u8; 16],
        /// Its answer.
        auts: [u8; 14],
    },
    /// UDM: draws RAND and makes a vector.
    Challenge {
        /// The subscriber.
        card: SealedCard<'a>,
        /// An SQN that the host has made durable.
        sqn: [u8; 6],
        /// The serving network name.
        network: &'a str,
        /// Where the vector goes.
        delivery: Delivery<'a>,
    },
    /// AUSF: takes another UDM's vector, and gives [`Reply::Challenge`].
    Adopt {
        /// The vector.
        vector: Handover<'a, Vector<'a>>,
        /// The identifier of the EAP request, if the vector is for EAP-AKA'.
        eap_id: u8,
    },
    /// AUSF: judges the phone's answer, once, and gives [`Reply::Verdict`].
    Confirm {
        /// From the [`Challenge`].
        context: &'a [u8],
        /// What the phone said.
        answer: Answer<'a>,
        /// The AMF enclave that gets KSEAF. Without one the host gets it, if the policy allows.
        recipient: Option<Ticket<'a>>,
    },
    /// AUSF, AMF, or a UDM that may use a GPU: gives a [`Reply::Ticket`], with which a peer can send one secret here.
    Ticket,
    /// AMF: derives KAMF, and gives [`Reply::Kamf`].
    Anchor {
        /// KSEAF.
        key: Handover<'a, AnchorKey<'a>>,
        /// The ABBA parameter (TS 33.501 A.7.1).
        abba: &'a [u8],
    },
    /// AMF: derives from a sealed KAMF, and gives [`Reply::Derived`].
    Derive {
        /// From [`Reply::Kamf`].
        kamf: &'a [u8],
        /// What to derive.
        derivation: Derivation,
    },
    /// GPU: gives [`Reply::Device`].
    Device,
    /// GPU: turns a SUCI into a [`Reply::Deconcealed`].
    Deconceal {
        /// As the AMF sent it.
        suci: &'a str,
        /// The UDM that alone can read the SUPI. One ticket serves for all SUCIs.
        recipient: Ticket<'a>,
    },
    /// UDM: the same as [`Call::Identify`], for a SUCI that a GPU has deconcealed.
    Recognise {
        /// From [`Reply::Deconcealed`].
        supi: Parcel<'a>,
        /// The serving network name.
        network: &'a str,
    },
}

/// A record as the store holds it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SealedCard<'a> {
    /// The index to which it is bound.
    pub index: Index,
    /// The sealed [`Record`](super::Record).
    pub record: &'a [u8],
}

/// Where a new vector goes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Delivery<'a> {
    /// To the AUSF role of the same enclave: [`Reply::Challenge`].
    Local {
        /// The identifier of the EAP request, if the subscriber uses EAP-AKA'.
        eap_id: u8,
    },
    /// To the host, if the policy allows `export-vectors`: [`Reply::Vector`] in the clear.
    Export,
    /// To an AUSF enclave: [`Reply::Vector`], sealed.
    #[serde(borrow)]
    Peer(Ticket<'a>),
}

/// A secret that passes from one role to the next.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Handover<'a, T> {
    /// To or from a stock network function, so the host sees it.
    Clear(T),
    /// From enclave to enclave.
    #[serde(borrow)]
    Sealed(Parcel<'a>),
}

/// An authentication vector (TS 33.501 6.1.3).
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Vector<'a> {
    /// Whose it is.
    pub supi: &'a str,
    /// The serving network for which it was made.
    pub network: &'a str,
    /// RAND.
    pub rand: [u8; 16],
    /// AUTN.
    pub autn: [u8; 16],
    /// The part that the phone must never be sent.
    pub keys: VectorKeys<'a>,
}

/// The secret part of a [`Vector`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum VectorKeys<'a> {
    /// For 5G-AKA.
    Aka {
        /// XRES*.
        xres_star: [u8; 16],
        /// KAUSF.
        kausf: [u8; 32],
    },
    /// For EAP-AKA'.
    Eap {
        /// XRES.
        xres: &'a [u8],
        /// CK'.
        ck_prime: [u8; 16],
        /// IK'.
        ik_prime: [u8; 16],
    },
}

/// The result of a successful authentication.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct AnchorKey<'a> {
    /// Who was authenticated.
    pub supi: &'a str,
    /// KSEAF.
    pub kseaf: [u8; 32],
}

/// A phone's answer to a challenge.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Answer<'a> {
    /// RES*. An AMF that saw the authentication fail sends none (TS 29.509 6.1.6.2.6).
    ResStar(Option<[u8; 16]>),
    /// An EAP packet.
    Eap(&'a [u8]),
}

/// A key below KAMF (TS 33.501 Annex A).
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Derivation {
    /// KNASenc and KNASint (A.8).
    Nas {
        /// The ciphering algorithm's id.
        ciphering: u8,
        /// The integrity algorithm's id.
        integrity: u8,
    },
    /// KgNB, or KN3IWF (A.9).
    Gnb {
        /// The uplink NAS COUNT.
        uplink_count: u32,
        /// Whether the access is not 3GPP's.
        non_3gpp: bool,
    },
    /// NH (A.10).
    NextHop {
        /// The first KgNB, or the previous NH.
        sync_input: [u8; 32],
    },
}

/// The reply to a [`Call`].
pub type Outcome<'a> = Result<Reply<'a>, Refusal>;

/// What a call that was carried out gives.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Reply<'a> {
    /// Where the subscriber's record is, if there is one.
    Index(Index),
    /// The highest SQN that the card has accepted.
    CardSqn([u8; 6]),
    /// What to send to the phone.
    #[serde(borrow)]
    Challenge(Challenge<'a>),
    /// A vector for another AUSF.
    Vector {
        /// Its RAND, which a later resynchronisation quotes.
        rand: [u8; 16],
        /// Whether it is for EAP-AKA'.
        eap: bool,
        /// The vector.
        vector: Handover<'a, Vector<'a>>,
    },
    /// How the authentication ended.
    Verdict(Verdict<'a>),
    /// An invitation for a peer.
    Ticket(Ticket<'a>),
    /// A new KAMF.
    Kamf {
        /// Whose it is.
        supi: &'a str,
        /// The key, for the host to keep.
        sealed: &'a [u8],
    },
    /// Keys below KAMF.
    Derived(Derived),
    /// What the GPU enclave runs on.
    Device {
        /// The card, and how it is reached.
        name: &'a str,
        /// The smallest batch that is worth sending.
        crossover: u16,
    },
    /// A sealed SUPI, with spaces after an IMSI to hide its length.
    Deconcealed(Parcel<'a>),
}

/// An authentication that now waits for the phone.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Challenge<'a> {
    /// The worker whose ledger holds the context.
    pub worker: u8,
    /// The sealed context, for the host to keep.
    pub context: &'a [u8],
    /// RAND.
    pub rand: [u8; 16],
    /// The rest of the challenge.
    pub prompt: Prompt<'a>,
}

/// The method's own part of a [`Challenge`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Prompt<'a> {
    /// For 5G-AKA.
    Aka {
        /// AUTN.
        autn: [u8; 16],
        /// HXRES*.
        hxres_star: [u8; 16],
    },
    /// An EAP-Request/AKA'-Challenge.
    Eap(&'a [u8]),
}

/// How an authentication ended.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Verdict<'a> {
    /// The phone holds the key.
    Success {
        /// Who it is.
        supi: &'a str,
        /// KSEAF.
        key: Handover<'a, AnchorKey<'a>>,
    },
    /// RES* was wrong or absent.
    WrongResponse,
    /// The EAP exchange failed.
    EapFailure(EapFailure),
    /// The card wants another SQN, and said so in EAP.
    Resync {
        /// The challenge that it answered.
        rand: [u8; 16],
        /// Its answer.
        auts: [u8; 14],
    },
}

/// Why an EAP exchange failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EapFailure {
    /// The phone did not accept the network's AUTN.
    Rejected,
    /// The phone reported an error, or wants another method or key derivation.
    Declined,
    /// The identifier is not that of the request.
    OutOfOrder,
    /// AT_MAC or AT_RES is wrong.
    WrongResponse,
    /// The packet breaks RFC 4187.
    Malformed,
}

/// The keys of a [`Derivation`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Derived {
    /// The NAS keys.
    Nas {
        /// KNASenc.
        ciphering: [u8; 16],
        /// KNASint.
        integrity: [u8; 16],
    },
    /// KgNB or NH.
    Key([u8; 32]),
}
