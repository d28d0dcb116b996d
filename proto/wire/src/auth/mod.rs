//! The authentication service: its roles, calls, rules and records.

mod calls;
mod record;
mod refusal;
mod rules;

pub use calls::{
    AnchorKey, Answer, Call, Challenge, Delivery, Derivation, Derived, EapFailure, Handover,
    Outcome, Prompt, Reply, SealedCard, Vector, VectorKeys, Verdict,
};
pub use record::{Index, IndexKey, Record, RecordId};
pub use refusal::Refusal;
pub use rules::{HomeKeyEntry, MAX_HOME_KEYS, MAX_NETWORKS, MAX_REVOKED, Rules, RulesError, Terms};

use crate::peer::Roles;
use crate::unlock::KeyUse;

/// The name of the service.
pub const SERVICE: &str = "auth";

/// Deconceals SUCIs, opens records and makes vectors.
pub const UDM: Roles = Roles(1);
/// Keeps a vector until the phone answers, and derives KSEAF.
pub const AUSF: Roles = Roles(2);
/// Keeps KAMF and derives the NAS and radio keys.
pub const AMF: Roles = Roles(4);
/// Deconceals SUCIs on a GPU for a UDM. It stands alone and has no name, so that no host can be
/// enrolled for it.
pub const GPU: Roles = Roles(8);

/// The keys that an instance with these roles needs. An AUSF needs none.
pub fn keys_for(roles: Roles) -> impl Iterator<Item = KeyUse> {
    [
        (UDM, KeyUse::Index),
        (UDM, KeyUse::Records),
        (UDM | GPU, KeyUse::HomeKeys),
        (AMF, KeyUse::Kamf),
    ]
    .into_iter()
    .filter(move |(any, _)| roles.0 & any.0 != 0)
    .map(|(_, usage)| usage)
}

const NAMED_ROLES: [(Roles, &str); 3] = [(AUSF, "ausf"), (UDM, "udm"), (AMF, "amf")];

/// The role with this name.
pub fn role_named(name: &str) -> Option<Roles> {
    let found = NAMED_ROLES.into_iter().find(|(_, known)| *known == name);
    found.map(|(role, _)| role)
}

/// The names of a set of roles.
pub fn role_names(roles: Roles) -> Vec<&'static str> {
    (NAMED_ROLES.into_iter())
        .filter(|(role, _)| roles.has(*role))
        .map(|(_, name)| name)
        .collect()
}
