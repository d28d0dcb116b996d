//! TLS for both directions, with material that can be replaced while serving.

use std::{
    fmt,
    sync::{
        Arc, RwLock,
        atomic::{AtomicU64, Ordering},
    },
};

use rustls::{
    ClientConfig, InconsistentKeys, RootCertStore, ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs::default_provider},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
    sign::{CertifiedKey, SingleCertAndKey},
};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::{
    ConfigError,
    limits::MAX_PEM_BYTES,
    sync::{read, write},
};

/// The contents of PEM files.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct TlsMaterial {
    /// Our certificate, then any intermediates. It is shown to callers and to the peers that we call.
    pub certificate: Option<Vec<u8>>,
    /// The certificate's private key, unencrypted, as PKCS #8, PKCS #1 or SEC 1.
    pub key: Option<Vec<u8>>,
    /// If present, every caller must show a certificate from one of these authorities.
    pub client_ca: Option<Vec<u8>>,
    /// The authorities of the peers that we call. Without them no `https` peer can be called.
    pub server_ca: Option<Vec<u8>>,
}

/// The TLS settings in force. Clones share them.
#[derive(Clone)]
pub struct Tls(Arc<Shared>);

struct Shared {
    configs: RwLock<Configs>,
    generation: AtomicU64,
}

/// Each config owns its session cache and issues no stateless tickets, so no session outlives it.
struct Configs {
    server: Option<Arc<ServerConfig>>,
    client: Option<Arc<ClientConfig>>,
    mutual: bool,
}

impl Tls {
    /// Checks the material and puts it in force.
    pub fn new(material: TlsMaterial) -> Result<Self, ConfigError> {
        let configs = RwLock::new(Configs::new(&material)?);
        Ok(Self(Arc::new(Shared {
            configs,
            generation: AtomicU64::new(0),
        })))
    }

    /// Uses `material` for every later handshake, or refuses it and keeps what is in force.
    ///
    /// A reload cannot switch protection off: material that lacks a part now in use is refused.
    pub fn replace(&self, material: TlsMaterial) -> Result<(), ConfigError> {
        let new = Configs::new(&material)?;
        let mut old = write(&self.0.configs);
        for (part, had, has) in [
            ("certificate", old.server.is_some(), new.server.is_some()),
            ("client CA", old.mutual, new.mutual),
            ("server CA", old.client.is_some(), new.client.is_some()),
        ] {
            if had && !has {
                return Err(ConfigError::new(format!(
                    "the new TLS material has no {part}; restart to run without one"
                )));
            }
        }
        *old = new;
        self.0.generation.fetch_add(1, Ordering::Release);
        Ok(())
    }

    /// The acceptor for one incoming connection, or `None` if we have no certificate.
    ///
    /// Ask for each connection: an acceptor keeps the material that it was made with.
    pub fn acceptor(&self) -> Option<TlsAcceptor> {
        read(&self.0.configs).server.clone().map(TlsAcceptor::from)
    }

    /// Whether callers must show a certificate.
    pub fn is_mutual(&self) -> bool {
        read(&self.0.configs).mutual
    }

    /// The number of replacements so far.
    ///
    /// Read it before [`acceptor`](Self::acceptor). Once it differs, that connection's caller was
    /// admitted under material that is no longer in force.
    pub fn generation(&self) -> u64 {
        self.0.generation.load(Ordering::Acquire)
    }

    pub(crate) fn connector(&self) -> Option<TlsConnector> {
        read(&self.0.configs).client.clone().map(TlsConnector::from)
    }
}

impl Configs {
    fn new(material: &TlsMaterial) -> Result<Self, ConfigError> {
        let provider = Arc::new(default_provider());
        let ours = match (&material.certificate, &material.key) {
            (Some(certificate), Some(key)) => Some(certified_key(certificate, key, &provider)?),
            (Some(_), None) => {
                return Err(ConfigError::new(
                    "the TLS certificate needs its private key",
                ));
            }
            (None, Some(_)) => {
                return Err(ConfigError::new(
                    "the TLS private key needs its certificate",
                ));
            }
            (None, None) if material.client_ca.is_some() => {
                return Err(ConfigError::new(
                    "a client CA needs a TLS certificate and key to serve with",
                ));
            }
            (None, None) => None,
        };
        let callers = material
            .client_ca
            .as_deref()
            .map(|pem| roots(pem, "client CA"))
            .transpose()?;
        let peers = material
            .server_ca
            .as_deref()
            .map(|pem| roots(pem, "server CA"))
            .transpose()?;
        Ok(Self {
            mutual: callers.is_some(),
            server: ours
                .clone()
                .map(|ours| server_config(&provider, ours, callers))
                .transpose()?,
            client: peers
                .map(|peers| client_config(&provider, ours, peers))
                .transpose()?,
        })
    }
}

fn server_config(
    provider: &Arc<CryptoProvider>,
    ours: Arc<SingleCertAndKey>,
    callers: Option<RootCertStore>,
) -> Result<Arc<ServerConfig>, ConfigError> {
    let verifier = match callers {
        Some(roots) => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .map_err(|error| unusable("client CA", error))?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let mut config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable("library", error))?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(ours);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config.into())
}

fn client_config(
    provider: &Arc<CryptoProvider>,
    ours: Option<Arc<SingleCertAndKey>>,
    peers: RootCertStore,
) -> Result<Arc<ClientConfig>, ConfigError> {
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| unusable("library", error))?
        .with_root_certificates(peers);
    let mut config = match ours {
        Some(ours) => builder.with_client_cert_resolver(ours),
        None => builder.with_no_client_auth(),
    };
    config.alpn_protocols = vec![b"h2".to_vec()];
    Ok(config.into())
}

fn certified_key(
    certificate: &[u8],
    key: &[u8],
    provider: &CryptoProvider,
) -> Result<Arc<SingleCertAndKey>, ConfigError> {
    let chain = certificates(certificate, "certificate")?;
    // The parser's own message can quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(bounded(key, "private key")?)
        .map_err(|_| unusable("private key", "it holds no unencrypted PEM private key"))?;
    match CertifiedKey::from_der(chain, key, provider) {
        Ok(certified) => Ok(Arc::new(certified.into())),
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => Err(unusable(
            "private key",
            "it does not belong to the first certificate",
        )),
        Err(rustls::Error::InvalidCertificate(why)) => Err(unusable(
            "certificate",
            format_args!("it is not valid X.509 version 3 ({why})"),
        )),
        Err(error) => Err(unusable("private key", error)),
    }
}

fn roots(pem: &[u8], part: &str) -> Result<RootCertStore, ConfigError> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(pem, part)? {
        roots
            .add(certificate)
            .map_err(|_| unusable(part, "a certificate in it is not valid X.509"))?;
    }
    Ok(roots)
}

fn certificates(pem: &[u8], part: &str) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(bounded(pem, part)?)
        .collect::<Result<_, _>>()
        .map_err(|_| unusable(part, "its PEM is damaged or cut short"))?;
    if found.is_empty() {
        return Err(unusable(part, "it holds no PEM certificate"));
    }
    Ok(found)
}

fn bounded<'a>(pem: &'a [u8], part: &str) -> Result<&'a [u8], ConfigError> {
    if pem.len() > MAX_PEM_BYTES {
        return Err(unusable(
            part,
            format_args!("it is larger than {MAX_PEM_BYTES} bytes"),
        ));
    }
    Ok(pem)
}

fn unusable(part: &str, why: impl fmt::Display) -> ConfigError {
    ConfigError::new(format!("cannot use the TLS {part}: {why}"))
}

impl fmt::Debug for TlsMaterial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TlsMaterial").finish_non_exhaustive()
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls")
            .field("generation", &self.generation())
            .finish_non_exhaustive()
    }
}
