//! An enclave process, and the host's end of its channel.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use corekeep_auth::Auth;
use corekeep_runtime::{Ledgers, Platform, Worker};
use corekeep_wire::auth::{Call, Outcome, Refusal, Reply};
use corekeep_wire::codec;
use corekeep_wire::frame::{HEADER_LEN, Header, Items, Kind, MAX_PAYLOAD_LEN};
use corekeep_wire::protection::{Backend, Protection};
use corekeep_wire::unlock::{Evidence, Hello, PROTOCOL, PublicKeys};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Enclave {
    /// None for one on a thread of the test.
    child: Option<Child>,
    pub stream: UnixStream,
}

/// The reply to one call, as bytes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replied(pub Vec<u8>);

impl Enclave {
    /// Starts a locked one.
    pub fn start(workers: u8) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_corekeep"));
        Self::spawn(command.args(["internal", "enclave", "--workers", &workers.to_string()]))
    }

    /// The same for any command that becomes an enclave.
    pub fn spawn(command: &mut Command) -> Self {
        let (stream, theirs) = UnixStream::pair().unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        let child = command
            .stdin(OwnedFd::from(theirs.try_clone().unwrap()))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            child: Some(child),
            stream,
        }
    }

    /// Starts a locked one on a stand-in for hardware.
    pub fn on(backend: Backend, platform: impl Platform) -> Self {
        let (stream, mut theirs) = UnixStream::pair().unwrap();
        std::thread::spawn(move || {
            let (mut worker, protection) = (Worker::new(0), Protection::of(backend));
            let enclave =
                corekeep_runtime::Enclave::<Auth>::new(protection, Ledgers::new(1), &mut worker)
                    .on(platform);
            let (mut header, mut out) = ([0; HEADER_LEN], vec![0; MAX_PAYLOAD_LEN]);
            while theirs.read_exact(&mut header).is_ok() {
                let header = Header::parse(header).unwrap();
                let mut payload = vec![0; header.payload_len()];
                theirs.read_exact(&mut payload).unwrap();
                let (kind, len) = enclave.respond(&mut worker, header.kind, &payload, &mut out);
                theirs
                    .write_all(&frame(kind, header.id, &out[..len]))
                    .unwrap();
            }
        });
        Self {
            child: None,
            stream,
        }
    }

    pub fn receive(&mut self) -> (Header, Vec<u8>) {
        let mut header = [0; HEADER_LEN];
        if let Err(error) = self.stream.read_exact(&mut header) {
            let _ = self.child.as_mut().map(Child::kill);
            panic!("no reply ({error}); the enclave ended: {:?}", self.exit());
        }
        let header = Header::parse(header).unwrap();
        let mut payload = vec![0; header.payload_len()];
        self.stream.read_exact(&mut payload).unwrap();
        (header, payload)
    }

    /// One round trip. The error is the reason for a refusal.
    pub fn ask(&mut self, kind: Kind, payload: &[u8]) -> Result<Vec<u8>, String> {
        self.stream.write_all(&frame(kind, 7, payload)).unwrap();
        let (header, reply) = self.receive();
        assert_eq!(header.id, 7);
        match header.kind {
            Kind::Done => Ok(reply),
            Kind::Refused => Err(String::from_utf8(reply).unwrap()),
            other => panic!("the enclave sent a request: {other:?}"),
        }
    }

    #[track_caller]
    pub fn refuses(&mut self, kind: Kind, payload: &[u8], because: &str) {
        let reason = self.ask(kind, payload).expect_err("it was accepted");
        assert!(reason.contains(because), "{reason}");
    }

    pub fn evidence(&mut self) -> Evidence {
        codec::decode(&self.ask(Kind::Hello, &hello()).unwrap()).unwrap()
    }

    pub fn keys(&mut self) -> PublicKeys {
        self.evidence().keys
    }

    pub fn batch(&mut self, calls: &[Vec<u8>]) -> Vec<Replied> {
        let replies = replies(&self.ask(Kind::Batch, &items(calls)).unwrap());
        assert_eq!(replies.len(), calls.len());
        replies
    }

    pub fn call(&mut self, call: Call<'_>) -> Replied {
        self.batch(&[codec::encode(&call)]).remove(0)
    }

    /// Waits for its end, and gives its status and what it wrote to standard error.
    pub fn exit(&mut self) -> (Option<i32>, String) {
        let mut said = String::new();
        let child = self.child.as_mut().expect("it is a process");
        let errors = child.stderr.as_mut().unwrap();
        errors.read_to_string(&mut said).unwrap();
        (child.wait().unwrap().code(), said)
    }
}

impl Drop for Enclave {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Replied {
    pub fn outcome(&self) -> Outcome<'_> {
        codec::decode(&self.0).unwrap()
    }

    #[track_caller]
    pub fn reply(&self) -> Reply<'_> {
        self.outcome().unwrap()
    }

    #[track_caller]
    pub fn refusal(&self) -> Refusal {
        self.outcome().err().expect("the call was carried out")
    }

    pub fn holds(&self, bytes: &[u8]) -> bool {
        self.0.windows(bytes.len()).any(|window| window == bytes)
    }
}

pub fn hello() -> Vec<u8> {
    codec::encode(&Hello {
        protocol: PROTOCOL,
        nonce: [9; 32],
    })
}

pub fn frame(kind: Kind, id: u32, payload: &[u8]) -> Vec<u8> {
    [
        &Header::new(kind, id, payload.len()).unwrap().to_bytes(),
        payload,
    ]
    .concat()
}

/// Frames calls without the checks of an `ItemWriter`.
pub fn items(calls: &[Vec<u8>]) -> Vec<u8> {
    let item =
        |call: &Vec<u8>| [&u16::try_from(call.len()).unwrap().to_be_bytes(), &call[..]].concat();
    calls.iter().flat_map(item).collect()
}

pub fn replies(payload: &[u8]) -> Vec<Replied> {
    Items::parse(payload)
        .unwrap()
        .map(|item| Replied(item.into()))
        .collect()
}

/// Every copy of `bytes` in which one byte differs by one bit.
pub fn altered(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    (0..bytes.len()).map(|at| {
        let mut copy = bytes.to_vec();
        copy[at] ^= 1 << (at % 8);
        copy
    })
}
