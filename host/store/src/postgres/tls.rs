//! libpq's `sslmode` values on rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::{Address, Parameters, read_file, refuse, unusable};
use crate::{Result, StoreError};

/// Where Debian and its relatives, and Red Hat and its, keep the public authorities.
const SYSTEM_ROOTS: [&str; 2] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

/// What a URL says about TLS.
pub(super) struct Tls {
    /// If there is none, it depends on the host.
    mode: Option<Mode>,
    /// If there is none, the system's authorities count.
    root_file: Option<PathBuf>,
    identity: Option<Arc<SingleCertAndKey>>,
}

impl Tls {
    pub(super) fn new(parameters: &Parameters, base: &Path) -> Result<Self> {
        let file = |name| parameters.get(name).map(|path| base.join(path));
        let roots = parameters.get("sslrootcert");
        let own_roots = roots.is_some_and(|roots| roots != "system");
        let mode = match parameters.get("sslmode") {
            None => roots.map(|_| Mode::VerifyFull),
            Some("verify-full") => Some(Mode::VerifyFull),
            Some("verify-ca" | "require") if own_roots => Some(Mode::VerifyCa),
            Some(mode) if mode == "verify-ca" || (roots.is_some() && !own_roots) => {
                return Err(refuse(
                    "needs sslrootcert=FILE or sslmode=verify-full, because anyone can get a certificate from a public authority",
                ));
            }
            Some("require") => Some(Mode::Require),
            Some("prefer" | "allow") => Some(Mode::Prefer),
            Some("disable") => Some(Mode::Disable),
            Some(_) => {
                return Err(refuse(
                    "has an sslmode that is not disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        let identity = match (file("sslcert"), file("sslkey")) {
            (Some(certificate), Some(key)) => Some(identity(&certificate, &key)?),
            (None, None) => None,
            _ => return Err(refuse("needs both sslcert and sslkey, or neither")),
        };
        Ok(Self {
            mode,
            root_file: file("sslrootcert").filter(|_| own_roots),
            identity,
        })
    }

    pub(super) fn towards(&self, address: &Address) -> Result<(SslMode, MakeRustlsConnect)> {
        let mode = self.mode.unwrap_or(if address.is_loopback() {
            Mode::Prefer
        } else {
            Mode::VerifyFull
        });
        let verifies = matches!(mode, Mode::VerifyCa | Mode::VerifyFull);
        let provider = default_provider();
        let verifier = Verifier {
            trust: verifies.then(|| self.trust()).transpose()?,
            checks_name: mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(|error| StoreError::Failed(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match self.identity.clone() {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        };
        let mode = match mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        };
        Ok((mode, MakeRustlsConnect::new(config)))
    }

    fn trust(&self) -> Result<Trust> {
        let system = || {
            SYSTEM_ROOTS
                .map(Path::new)
                .into_iter()
                .find(|path| path.exists())
        };
        let path = self.root_file.as_deref().or_else(system).ok_or_else(|| {
            refuse("needs sslrootcert=FILE, because this system has no list of authorities")
        })?;
        let listed = certificates("sslrootcert", path)?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(listed.iter().cloned());
        if roots.is_empty() {
            return Err(unusable("sslrootcert", path, "it is not valid X.509"));
        }
        Ok(Trust { roots, listed })
    }
}

fn identity(certificate: &Path, key: &Path) -> Result<Arc<SingleCertAndKey>> {
    let chain = certificates("sslcert", certificate)?;
    // The parser's own message can quote a line of the key.
    let private = PrivateKeyDer::from_pem_slice(&read_file("sslkey", key)?)
        .map_err(|_| unusable("sslkey", key, "it holds no unencrypted PEM private key"))?;
    let pair = CertifiedKey::from_der(chain, private, &default_provider())
        .map_err(|error| unusable("sslcert, with sslkey", certificate, error))?;
    Ok(Arc::new(pair.into()))
}

fn certificates(setting: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(&read_file(setting, path)?)
        .collect::<std::result::Result<Vec<_>, _>>()
        .ok()
        .filter(|found| !found.is_empty())
        .ok_or_else(|| unusable(setting, path, "it holds no whole PEM certificate"))
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    listed: Vec<CertificateDer<'static>>,
}

/// Checks as much of a certificate as the mode asks for, and always the handshake's signature.
#[derive(Debug)]
struct Verifier {
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> std::result::Result<ServerCertVerified, Error> {
        if let Some(Trust { roots, listed }) = &self.trust {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let all = self.algorithms.all;
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)
            {
                // A self-signed certificate calls itself an authority, which rustls refuses once it
                // has checked the dates. It is good if it is the very one that the user listed.
                Err(Error::InvalidCertificate(CertificateError::Other(_)))
                    if listed.iter().any(|root| root == certificate) => {}
                other => other?,
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> std::result::Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
