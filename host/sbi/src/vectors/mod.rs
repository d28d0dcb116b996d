//! Where vectors come from: this server's own enclave and store, or another UDM.

mod local;
pub(crate) mod remote;

use std::sync::Arc;

use corekeep_aka::{Identity, ServingNetwork};
use corekeep_wire::auth::{Delivery, UDM};

use crate::Server;
use crate::enclave::{Enclave, Replied};
use crate::failure::Failure;

/// A well-formed request for a vector.
pub(crate) struct VectorRequest<'a> {
    pub(crate) identity: &'a str,
    pub(crate) network: &'a str,
    pub(crate) resync: Option<ResyncInfo>,
    /// The home network key that the SUCI names.
    key_id: Option<u8>,
}

/// A card's request for another SQN.
#[derive(Clone, Copy)]
pub(crate) struct ResyncInfo {
    pub(crate) rand: [u8; 16],
    pub(crate) auts: [u8; 14],
}

impl<'a> VectorRequest<'a> {
    /// The enclave checks all of this again. Checking here gives a better message, sooner.
    pub(crate) fn new(
        identity: &'a str,
        network: &'a str,
        resync: Option<ResyncInfo>,
    ) -> Result<Self, Failure> {
        ServingNetwork::parse(network)?;
        let key_id = match Identity::parse(identity)? {
            Identity::Suci(suci) => suci.profile().and(suci.key_id()),
            Identity::Supi(_) => None,
        };
        Ok(Self {
            identity,
            network,
            resync,
            key_id,
        })
    }
}

impl Server {
    /// Has `enclave` challenge a phone. The reply is a `Reply::Challenge`.
    pub(crate) async fn challenge(
        &self,
        enclave: &Arc<Enclave>,
        request: &VectorRequest<'_>,
        eap_id: u8,
    ) -> Result<Replied, Failure> {
        if self.roles.has(UDM) {
            self.local_vector(enclave, request, Delivery::Local { eap_id })
                .await
        } else {
            Box::pin(self.remote_challenge(enclave, request, eap_id)).await
        }
    }
}
