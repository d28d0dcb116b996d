//! TLS in both directions, and reloading.

use std::sync::Arc;

use corekeep_peers::{Client, ClientConfig, PeerError, Tls, TlsMaterial};
use rustls::{
    HandshakeKind, RootCertStore,
    crypto::aws_lc_rs::default_provider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::TlsConnector;

use crate::{
    mock::{Mock, Raw, millis, post, status},
    pki::Authority,
};

const HOST: &str = "127.0.0.1";

fn server(material: TlsMaterial) -> (Tls, Mock) {
    let tls = Tls::new(material).unwrap();
    (
        tls.clone(),
        Mock::start_on("127.0.0.1:0", Some(tls), |_| status(200)).unwrap(),
    )
}

async fn call(material: TlsMaterial, peer: &Mock) -> Result<(), PeerError> {
    let client = Client::new(ClientConfig::default(), Some(Tls::new(material).unwrap()));
    client.send(post(&peer.root, "/")).await.map(drop)
}

fn trusting(authority: &Authority, material: TlsMaterial) -> TlsMaterial {
    TlsMaterial {
        server_ca: authority.pem(),
        ..material
    }
}

fn demanding(authority: &Authority, material: TlsMaterial) -> TlsMaterial {
    TlsMaterial {
        client_ca: authority.pem(),
        ..material
    }
}

#[tokio::test]
async fn the_client_checks_the_servers_issuer_and_name() {
    let (ours, other) = (Authority::new("ours"), Authority::new("other"));
    let anonymous = TlsMaterial::default;
    let (_, good) = server(ours.issue(HOST));
    let (_, misnamed) = server(ours.issue("udm.example"));
    call(trusting(&ours, anonymous()), &good).await.unwrap();
    for (material, peer, cause) in [
        (trusting(&other, anonymous()), &good, "UnknownIssuer"),
        (
            trusting(&ours, anonymous()),
            &misnamed,
            "not valid for name",
        ),
        (anonymous(), &good, "no server CA"),
    ] {
        let error = call(material, peer).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!((good.seen().len(), misnamed.seen().len()), (1, 0));
}

#[tokio::test]
async fn mutual_tls_admits_only_trusted_callers() {
    let (ours, other) = (Authority::new("ours"), Authority::new("other"));
    let (tls, peer) = server(demanding(&ours, ours.issue(HOST)));
    assert!(tls.is_mutual());
    call(trusting(&ours, other.issue("amf")), &peer)
        .await
        .unwrap_err();
    call(trusting(&ours, TlsMaterial::default()), &peer)
        .await
        .unwrap_err();
    assert!(peer.seen().is_empty());
    call(trusting(&ours, ours.issue("amf")), &peer)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_reload_reaches_a_client_that_is_already_connected() {
    let (ours, other) = (Authority::new("ours"), Authority::new("other"));
    let (_, peer) = server(ours.issue(HOST));
    let tls = Tls::new(trusting(&ours, TlsMaterial::default())).unwrap();
    let client = Client::new(ClientConfig::default(), Some(tls.clone()));
    client.send(post(&peer.root, "/")).await.unwrap();
    tls.replace(trusting(&other, TlsMaterial::default()))
        .unwrap();
    let error = client.send(post(&peer.root, "/")).await.unwrap_err();
    assert!(error.to_string().contains("UnknownIssuer"), "{error}");
}

#[tokio::test]
async fn bad_material_is_refused_and_the_old_stays() {
    let ours = Authority::new("ours");
    let good = demanding(&ours, ours.issue(HOST));
    let (tls, peer) = server(good.clone());
    let changed = |change: &dyn Fn(&mut TlsMaterial)| {
        let mut material = good.clone();
        change(&mut material);
        material
    };
    for (material, cause) in [
        (
            changed(&|bad| bad.key = ours.issue(HOST).key),
            "does not belong",
        ),
        (changed(&|bad| bad.key = None), "needs its private key"),
        (
            changed(&|bad| bad.key = ours.pem()),
            "no unencrypted PEM private key",
        ),
        (
            changed(&|bad| bad.certificate.as_mut().unwrap().truncate(200)),
            "cut short",
        ),
        (
            changed(&|bad| bad.client_ca = Some(Vec::new())),
            "client CA: it holds no PEM certificate",
        ),
        (changed(&|bad| bad.client_ca = None), "has no client CA"),
        (
            changed(&|bad| bad.server_ca = Some(vec![b' '; 2 << 20])),
            "larger than",
        ),
        (TlsMaterial::default(), "has no certificate"),
    ] {
        let error = tls.replace(material).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(tls.generation(), 0);
    call(trusting(&ours, ours.issue("amf")), &peer)
        .await
        .unwrap();
}

#[tokio::test]
async fn no_session_outlives_a_replaced_client_ca() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let tls = Tls::new(demanding(&old, old.issue(HOST))).unwrap();
    let caller = old.issue("amf");
    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(&old.pem().unwrap()).unwrap())
        .unwrap();
    let mut config = rustls::ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_client_auth_cert(
            vec![CertificateDer::from_pem_slice(&caller.certificate.unwrap()).unwrap()],
            PrivateKeyDer::from_pem_slice(&caller.key.unwrap()).unwrap(),
        )
        .unwrap();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let connector = TlsConnector::from(Arc::new(config));
    let handshake = async || {
        let (near, far) = tokio::io::duplex(1 << 16);
        let calling = async {
            // Reading takes in the session tickets.
            connector
                .connect(HOST.try_into().unwrap(), near)
                .await?
                .read_u8()
                .await
        };
        let serving = async {
            let mut stream = tls.acceptor().unwrap().accept(far).await.ok()?;
            stream.write_u8(0).await.unwrap();
            stream.get_ref().1.handshake_kind()
        };
        tokio::join!(calling, serving).1
    };
    assert_eq!(handshake().await, Some(HandshakeKind::Full));
    assert_eq!(handshake().await, Some(HandshakeKind::Resumed));
    tls.replace(demanding(&new, old.issue(HOST))).unwrap();
    assert_eq!(handshake().await, None);
    assert_eq!(tls.generation(), 1);
}

#[tokio::test]
async fn a_handshake_that_stalls_is_given_up() {
    let peer = Raw::start().await;
    let tls = Tls::new(trusting(&Authority::new("ours"), TlsMaterial::default())).unwrap();
    let config = ClientConfig {
        connect_timeout: millis(300),
        ..ClientConfig::default()
    };
    let root = format!("https://{HOST}:{}", peer.root.port())
        .parse()
        .unwrap();
    let error = Client::new(config, Some(tls))
        .send(post(&root, "/"))
        .await
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("the TLS handshake took too long"),
        "{error}"
    );
}
