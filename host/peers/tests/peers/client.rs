//! The HTTP/2 client.

use bytes::Bytes;
use corekeep_peers::{
    Client, ClientConfig, PeerError,
    limits::{CONNECT_HOLD_OFF, MAX_ATTEMPTS},
};
use h2::Reason;
use http::Request;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};

use crate::mock::{HEADERS, Mock, PATIENCE, PING, Raw, Reply, eventually, millis, post, status};

fn client(change: impl FnOnce(&mut ClientConfig)) -> Client {
    let mut config = ClientConfig::default();
    change(&mut config);
    Client::new(config, None)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn concurrent_calls_share_one_connection() {
    let peer = Mock::start(|seen| Reply::Body(200, seen.path.clone()));
    let client = Client::default();
    let mut calls = JoinSet::new();
    for index in 0..300 {
        let (client, path) = (client.clone(), format!("/{index}"));
        let request = post(&peer.root, &path);
        calls.spawn(async move { assert_eq!(*client.send(request).await.unwrap().body(), path) });
    }
    calls.join_all().await;
    assert_eq!(peer.accepted(), 1);
    assert_eq!(peer.seen()[0].header("content-length"), Some("2"));
}

#[tokio::test]
async fn a_name_is_resolved() {
    let peer = Mock::start(|_| status(204));
    let named = format!("http://localhost:{}", peer.root.port())
        .parse()
        .unwrap();
    assert_eq!(
        Client::default()
            .send(post(&named, "/"))
            .await
            .unwrap()
            .status(),
        204
    );
}

#[tokio::test]
async fn an_ipv6_peer_is_reached() {
    let Ok(peer) = Mock::start_on("[::1]:0", None, |_| status(204)) else {
        return eprintln!("skipped: this machine has no IPv6 loopback");
    };
    assert_eq!(
        Client::default()
            .send(post(&peer.root, "/"))
            .await
            .unwrap()
            .status(),
        204
    );
}

#[tokio::test]
async fn an_absent_peer_is_named_without_the_path_and_found_when_it_returns() {
    let mut peer = Mock::start(|_| status(200));
    let client = Client::default();
    client.send(post(&peer.root, "/")).await.unwrap();
    peer.stop().await;
    let error = client
        .send(post(&peer.root, "/imsi-001010000000001"))
        .await
        .unwrap_err();
    assert!(matches!(error, PeerError::Unreachable { .. }), "{error}");
    assert!(error.to_string().contains(&peer.root.to_string()));
    assert!(!format!("{error} {error:?}").contains("imsi"));

    peer.resume();
    sleep(CONNECT_HOLD_OFF).await;
    assert_eq!(
        client.send(post(&peer.root, "/")).await.unwrap().status(),
        200
    );
}

#[tokio::test]
async fn a_restart_between_calls_costs_none() {
    let mut peer = Mock::start(|_| status(200));
    let client = Client::default();
    for _ in 0..3 {
        client.send(post(&peer.root, "/")).await.unwrap();
        peer.stop().await;
        peer.resume();
    }
    assert_eq!(peer.accepted(), 3);
}

#[tokio::test]
async fn a_stalled_call_times_out_and_its_stream_is_reset() {
    let peer = Mock::start(|seen| {
        if seen.path == "/slow" {
            Reply::Stall
        } else {
            status(200)
        }
    });
    let client = Client::default();
    client.send(post(&peer.root, "/")).await.unwrap();
    let (slow, quick) = tokio::join!(
        client.send_by(post(&peer.root, "/slow"), Instant::now() + millis(200)),
        client.send(post(&peer.root, "/")),
    );
    assert!(matches!(slow, Err(PeerError::Timeout { .. })), "{slow:?}");
    assert_eq!(quick.unwrap().status(), 200);
    eventually("the reset", || peer.resets() == 1).await;
    assert_eq!(peer.accepted(), 1);
}

#[tokio::test]
async fn a_full_peer_is_busy_alone_and_cancelling_frees_it() {
    let (stalled, healthy) = (Mock::start(|_| Reply::Stall), Mock::start(|_| status(200)));
    let client = client(|config| config.max_in_flight = 4);
    let mut calls = JoinSet::new();
    for _ in 0..4 {
        let (client, request) = (client.clone(), post(&stalled.root, "/"));
        calls.spawn(async move { client.send(request).await });
    }
    eventually("four calls", || stalled.count("POST") == 4).await;
    assert!(matches!(
        client.send(post(&stalled.root, "/")).await,
        Err(PeerError::Busy { .. })
    ));
    client.send(post(&healthy.root, "/")).await.unwrap();

    calls.shutdown().await;
    eventually("four resets", || stalled.resets() == 4).await;
    stalled.set(|_| status(200));
    client.send(post(&stalled.root, "/")).await.unwrap();
}

#[tokio::test]
async fn the_response_limit_is_exact_and_leaves_the_connection_usable() {
    let peer = Mock::start(|seen| Reply::Body(200, "x".repeat(seen.path[1..].parse().unwrap())));
    let client = client(|config| config.max_response_bytes = 200_000);
    for size in ["/200001", "/3000000"] {
        let error = client.send(post(&peer.root, size)).await.unwrap_err();
        assert!(
            matches!(error, PeerError::TooLarge { limit: 200_000, .. }),
            "{error}"
        );
    }
    assert_eq!(
        client
            .send(post(&peer.root, "/200000"))
            .await
            .unwrap()
            .body()
            .len(),
        200_000
    );
    assert_eq!(peer.accepted(), 1);
}

#[tokio::test]
async fn a_body_larger_than_the_window_is_sent_whole() {
    let peer = Mock::start(|seen| Reply::Body(200, seen.body.len().to_string()));
    let request = post(&peer.root, "/").map(|_| Bytes::from(vec![b'x'; 300_000]));
    assert_eq!(
        Client::default().send(request).await.unwrap().body(),
        "300000"
    );
}

#[tokio::test]
async fn only_a_refused_stream_is_repeated_and_not_forever() {
    let mut refusals = 0..2;
    let peer = Mock::start(move |seen| match &*seen.path {
        "/twice" if refusals.next().is_none() => status(200),
        "/failed" => Reply::Reset(Reason::INTERNAL_ERROR),
        _ => Reply::Reset(Reason::REFUSED_STREAM),
    });
    let client = Client::default();
    client.send(post(&peer.root, "/twice")).await.unwrap();
    let always = client.send(post(&peer.root, "/always")).await;
    let failed = client.send(post(&peer.root, "/failed")).await;
    assert!(
        matches!(always, Err(PeerError::Unreachable { .. })),
        "{always:?}"
    );
    assert!(
        matches!(failed, Err(PeerError::Broken { .. })),
        "{failed:?}"
    );
    let counts = ["POST /twice", "POST /always", "POST /failed"].map(|line| peer.count(line));
    assert_eq!(counts, [3, MAX_ATTEMPTS as usize, 1]);
}

#[tokio::test]
async fn a_request_that_crosses_a_goaway_is_repeated() {
    let (peer, client) = (Raw::start().await, Client::default());
    let script = async {
        let mut first = peer.accept(&[]).await;
        first.next(HEADERS).await.unwrap();
        first.go_away(0).await;
        let mut second = peer.accept(&[]).await;
        second.answer().await;
        (first, second)
    };
    let (response, _open) = tokio::join!(client.send(post(&peer.root, "/")), script);
    assert_eq!(response.unwrap().status(), 200);
}

#[tokio::test]
async fn a_request_that_a_goaway_covers_is_not_repeated() {
    let (peer, client) = (Raw::start().await, Client::default());
    let script = async {
        let mut frames = peer.accept(&[]).await;
        let (stream, _) = frames.next(HEADERS).await.unwrap();
        frames.go_away(stream).await;
        sleep(millis(50)).await;
    };
    let (response, ()) = tokio::join!(client.send(post(&peer.root, "/")), script);
    assert!(
        matches!(response, Err(PeerError::Broken { .. })),
        "{response:?}"
    );
    assert!(timeout(millis(50), peer.accept_tcp()).await.is_err());
}

#[tokio::test]
async fn the_preface_and_the_first_request_leave_together() {
    let (peer, client) = (Raw::start().await, Client::default());
    let script = async {
        let mut first = [0; 1024];
        let length = peer.accept_tcp().await.read(&mut first).await.unwrap();
        first[..length].ends_with(b"{}")
    };
    assert!(tokio::join!(client.send(post(&peer.root, "/")), script).1);
}

#[tokio::test]
async fn a_silent_connection_is_replaced_and_an_idle_one_left_alone() {
    let peer = Raw::start().await;
    let client = client(|config| {
        (config.timeout, config.ping_after, config.ping_timeout) =
            (PATIENCE, millis(100), millis(100));
    });
    let (response, _silent) = tokio::join!(client.send(post(&peer.root, "/")), peer.accept(&[]));
    assert!(
        matches!(response, Err(PeerError::Broken { .. })),
        "{response:?}"
    );

    let script = async {
        let mut frames = peer.accept(&[]).await;
        frames.answer().await;
        frames
    };
    let (response, mut idle) = tokio::join!(client.send(post(&peer.root, "/")), script);
    assert_eq!(response.unwrap().status(), 200);
    assert!(timeout(millis(400), idle.next(PING)).await.is_err());
}

#[tokio::test]
async fn a_connection_that_admits_no_stream_is_given_up() {
    const NO_CONCURRENT_STREAMS: [u8; 6] = [0, 3, 0, 0, 0, 0];
    let peer = Raw::start().await;
    let client = client(|config| (config.max_in_flight, config.ping_after) = (2, PATIENCE));
    let calls = async {
        loop {
            drop(
                client
                    .send_by(post(&peer.root, "/"), Instant::now() + millis(10))
                    .await,
            );
        }
    };
    let script = async {
        let mut first = peer.accept(&NO_CONCURRENT_STREAMS).await;
        let _second = peer.accept(&NO_CONCURRENT_STREAMS).await;
        timeout(PATIENCE, first.next(PING)).await
    };
    tokio::select! {
        () = calls => {}
        closed = script => assert_eq!(closed, Ok(None)),
    }
}

#[tokio::test]
async fn a_peer_that_speaks_http1_is_an_error() {
    let (peer, client) = (Raw::start().await, Client::default());
    let script = async {
        let mut tcp = peer.accept_tcp().await;
        tcp.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")
            .await
            .unwrap();
        tcp
    };
    let (response, _open) = tokio::join!(client.send(post(&peer.root, "/")), script);
    assert!(
        matches!(response, Err(PeerError::Broken { .. })),
        "{response:?}"
    );
}

#[tokio::test]
async fn the_pool_closes_its_oldest_connection_and_the_rest_when_dropped() {
    let peers = [(); 3].map(|()| Mock::start(|_| status(200)));
    let client = client(|config| config.max_peers = 2);
    for index in [0, 1, 0, 2] {
        client.send(post(&peers[index].root, "/")).await.unwrap();
    }
    eventually("the eviction", || {
        peers.each_ref().map(Mock::closed) == [0, 1, 0]
    })
    .await;
    drop(client);
    let metrics = tokio::runtime::Handle::current().metrics();
    eventually("all closed", || peers.iter().all(|peer| peer.closed() == 1)).await;
    drop(peers);
    eventually("no task left", || metrics.num_alive_tasks() == 0).await;
}

#[tokio::test]
async fn requests_that_cannot_be_sent_are_refused() {
    let (peer, client) = (Mock::start(|_| status(200)), Client::default());
    let address = format!("127.0.0.1:{}", peer.root.port());
    let mut requests =
        vec![Request::get(peer.root.join("/").unwrap()).header("connection", "close")];
    requests.extend(
        [
            "/path".into(),
            format!("ftp://{address}/"),
            format!("http://user@{address}/"),
        ]
        .map(Request::get),
    );
    for request in requests {
        let result = client.send(request.body(Bytes::new()).unwrap()).await;
        assert!(
            matches!(result, Err(PeerError::InvalidRequest(_))),
            "{result:?}"
        );
    }
    assert!(peer.seen().is_empty());
}
