//! The connection between a host and its owner: TLS 1.3, in which each signs with a bare Ed25519
//! key (RFC 7250). A host pins its owner's key. The owner looks the host's up afterwards.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use corekeep_wire::seal::Secret;
use corekeep_wire::signed::{OwnerId, OwnerSigner};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    AlertDescription, CertificateError, ClientConfig, ClientConnection, Connection,
    DigitallySignedStruct, DistinguishedName, Error, ServerConfig, ServerConnection,
    SignatureScheme, Stream,
};

/// Names the version of the messages in [`corekeep_wire::remote`].
const PROTOCOL: &[u8] = b"corekeep-owner/1";
/// How long a whole handshake may take.
const HANDSHAKE_WAIT: Duration = Duration::from_secs(10);
/// What precedes an Ed25519 seed in PKCS #8, and a public key in its `SubjectPublicKeyInfo` (RFC 8410).
const PRIVATE_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PUBLIC_PREFIX: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

static PROVIDER: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| aws_lc_rs::default_provider().into());

/// One end's key, and the only key that it accepts from the other, if it knows that in advance.
#[derive(Clone)]
pub struct Identity {
    key: Arc<CertifiedKey>,
    pin: Arc<Pin>,
}

/// A connection whose other end has proved that it holds [`Channel::peer`].
pub struct Channel {
    tls: Connection,
    socket: Timed,
    patience: Duration,
    pub peer: OwnerId,
}

impl Identity {
    pub fn new(seed: &Secret, peer: Option<OwnerId>) -> io::Result<Self> {
        let private = PrivatePkcs8KeyDer::from([PRIVATE_PREFIX, seed.as_bytes()].concat());
        let signer =
            (PROVIDER.key_provider.load_private_key(private.into())).map_err(io::Error::other)?;
        let public = [PUBLIC_PREFIX, &OwnerSigner::new(seed).id().0].concat();
        Ok(Self {
            key: CertifiedKey::new(vec![public.into()], signer).into(),
            pin: Pin(peer).into(),
        })
    }

    /// Starts a connection. The other end has `patience` for each of its messages.
    pub fn call(&self, socket: TcpStream, patience: Duration) -> io::Result<Channel> {
        let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(self.pin.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(
                self.key.clone(),
            )));
        (config.alpn_protocols, config.resumption) =
            (vec![PROTOCOL.into()], Resumption::disabled());
        let name = ServerName::from(socket.peer_addr()?.ip());
        let tls = ClientConnection::new(config.into(), name).map_err(io::Error::other)?;
        Channel::open(tls.into(), socket, patience)
    }

    /// Takes a connection that the other end started.
    pub fn answer(&self, socket: TcpStream, patience: Duration) -> io::Result<Channel> {
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_client_cert_verifier(self.pin.clone())
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(
                self.key.clone(),
            )));
        (config.alpn_protocols, config.send_tls13_tickets) = (vec![PROTOCOL.into()], 0);
        let tls = ServerConnection::new(config.into()).map_err(io::Error::other)?;
        Channel::open(tls.into(), socket, patience)
    }
}

impl Channel {
    fn open(mut tls: Connection, socket: TcpStream, patience: Duration) -> io::Result<Self> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        let mut socket = Timed(socket, Instant::now() + HANDSHAKE_WAIT);
        while tls.is_handshaking() {
            tls.complete_io(&mut socket).map_err(explain)?;
        }
        let peer = (tls
            .peer_certificates()
            .and_then(|keys| key_in(keys.first()?)))
        .filter(|_| tls.alpn_protocol() == Some(PROTOCOL))
        .ok_or_else(|| io::Error::other("the other end is not Corekeep"))?;
        socket.1 = Instant::now() + patience;
        Ok(Self {
            tls,
            socket,
            patience,
            peer,
        })
    }
}

/// Runs an operation of [`Stream`], which is generic over the side.
macro_rules! on_stream {
    ($channel:ident.$($operation:tt)+) => {
        match &mut $channel.tls {
            Connection::Client(tls) => Stream::new(tls, &mut $channel.socket).$($operation)+,
            Connection::Server(tls) => Stream::new(tls, &mut $channel.socket).$($operation)+,
        }
        .map_err(explain)
    };
}

impl Read for Channel {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        on_stream!(self.read(out))
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.socket.1 = Instant::now() + self.patience;
        on_stream!(self.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        on_stream!(self.flush())
    }
}

fn explain(error: io::Error) -> io::Error {
    let reason = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(Error::AlertReceived(AlertDescription::AccessDenied)) => {
            "it was enrolled by another owner"
        }
        Some(Error::InvalidCertificate(_)) => "it does not hold the key of this host's owner",
        Some(
            Error::InvalidMessage(_)
            | Error::AlertReceived(AlertDescription::NoApplicationProtocol),
        ) => "it is neither keyd nor the admin listener of this release of Corekeep",
        _ => match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => "it did not answer in time",
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
                "it closed the connection"
            }
            _ => return error,
        },
    };
    io::Error::new(error.kind(), reason)
}

/// A socket with a deadline, which a peer cannot put off by sending slowly.
struct Timed(TcpStream, Instant);

impl Timed {
    fn left(&self) -> io::Result<Option<Duration>> {
        let left = self.1.saturating_duration_since(Instant::now());
        (!left.is_zero())
            .then_some(Some(left))
            .ok_or(ErrorKind::TimedOut.into())
    }
}

impl Read for Timed {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.set_read_timeout(self.left()?)?;
        self.0.read(out).map_err(timed_out)
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.set_write_timeout(self.left()?)?;
        self.0.write(bytes).map_err(timed_out)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// rustls would take `WouldBlock` as a reason to try again.
fn timed_out(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::WouldBlock => ErrorKind::TimedOut.into(),
        _ => error,
    }
}

#[derive(Debug)]
struct Pin(Option<OwnerId>);

fn key_in(spki: &[u8]) -> Option<OwnerId> {
    spki.strip_prefix(PUBLIC_PREFIX)?
        .try_into()
        .ok()
        .map(OwnerId)
}

impl Pin {
    fn check(&self, spki: &[u8]) -> Result<(), Error> {
        match key_in(spki) {
            Some(key) if self.0.is_none_or(|pinned| pinned == key) => Ok(()),
            _ => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }
}

/// The methods that rustls's two kinds of verifier have in common.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOffered.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            spki: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &PROVIDER.signature_verification_algorithms;
            verify_tls13_signature_with_raw_key(message, &spki[..].into(), signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        spki: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(spki).map(|()| ServerCertVerified::assertion())
    }

    signature_checks!();
}

impl ClientCertVerifier for Pin {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        spki: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(spki).map(|()| ClientCertVerified::assertion())
    }

    signature_checks!();
}
