//! Throwaway certificate authorities.

use corekeep_peers::TlsMaterial;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> Option<Vec<u8>> {
        Some(self.0.pem().into())
    }

    /// A certificate and its key, and no trust in anyone.
    pub fn issue(&self, host: &str) -> TlsMaterial {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([host.to_owned()]).unwrap();
        TlsMaterial {
            certificate: Some(params.signed_by(&key, &self.0).unwrap().pem().into()),
            key: Some(key.serialize_pem().into()),
            ..TlsMaterial::default()
        }
    }
}
