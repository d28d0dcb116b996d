//! Processes that are killed or hang. No SQN is issued twice, and no phone is told 404.

use std::collections::HashSet;
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use corekeep_aka::Subscriber;
use rustix::process::Signal;

use crate::support::{
    AUTHENTICATIONS, Caller, Challenge, Deployment, Phone, Reaped, Reply, Server, cards, csv,
    wait_until,
};

/// Phones that authenticate again and again, and accept only success, 503 or a lost connection.
struct Load {
    shared: Arc<Shared>,
    phones: Vec<JoinHandle<()>>,
}

struct Shared {
    /// `None` ends the load.
    ausf: Mutex<Option<Caller>>,
    completed: AtomicUsize,
}

impl Load {
    fn start(cards: &[Subscriber], server: &Server) -> Self {
        let shared = Arc::new(Shared {
            ausf: Mutex::new(Some(server.sbi.clone())),
            completed: AtomicUsize::new(0),
        });
        let start = |card: Subscriber| {
            let shared = shared.clone();
            thread::spawn(move || shared.keep_authenticating(&card))
        };
        let phones = cards.iter().cloned().map(start).collect();
        Self { shared, phones }
    }

    fn expect_progress(&self) {
        let goal = self.shared.completed.load(SeqCst) + 50;
        wait_until("more authentications", || {
            assert!(
                !self.phones.iter().any(JoinHandle::is_finished),
                "a phone failed"
            );
            self.shared.completed.load(SeqCst) >= goal
        });
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        *self.shared.ausf.lock().unwrap() = None;
        let failed = (self.phones.drain(..).map(JoinHandle::join)).filter(Result::is_err);
        assert!(failed.count() == 0 || thread::panicking(), "a phone failed");
    }
}

impl Shared {
    fn keep_authenticating(&self, card: &Subscriber) {
        let (mut phone, ausf) = (Phone::new(card), || self.ausf.lock().unwrap().clone());
        while let Some(ausf) = ausf() {
            let Some(reply) = served(&ausf, "POST", AUTHENTICATIONS, phone.request()) else {
                continue;
            };
            let challenge = Challenge::of(&reply.expect(201));
            assert!(challenge.sqn(card) > phone.sqn(), "an SQN came back");
            if let Some(reply) =
                served(&ausf, "PUT", &challenge.link, phone.answer(&challenge).body)
            {
                assert_eq!(
                    reply.expect(200).json["authResult"],
                    "AUTHENTICATION_SUCCESS"
                );
                self.completed.fetch_add(1, SeqCst);
            }
        }
    }
}

fn served(ausf: &Caller, method: &str, target: &str, body: serde_json::Value) -> Option<Reply> {
    let reply = ausf.try_send(method, target, body.to_string()).ok();
    let reply = reply.filter(|reply| reply.status != 503);
    if reply.is_none() {
        thread::sleep(Duration::from_millis(5));
    }
    reply
}

fn has_ended(process: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"));
    stat.map_or(true, |stat| stat.contains(") Z "))
}

fn survives_killing(victim: fn(&Server) -> u32) {
    let cards = cards(50, 6);
    let deployment = Deployment::with(&cards);
    deployment.configure("limits.drain_seconds = 0");
    let server = deployment.serve();
    let load = Load::start(&cards, &server);

    load.expect_progress();
    for _ in 0..3 {
        let (process, enclave) = (victim(&server), server.enclave());
        server.signal(process, Signal::KILL);
        wait_until("a successor", || {
            victim(&server) != process && has_ended(enclave)
        });
        load.expect_progress();
    }
}

#[test]
fn a_killed_enclave_is_replaced_under_load() {
    survives_killing(Server::enclave);
}

#[test]
fn a_killed_host_is_replaced_under_load() {
    survives_killing(Server::host);
}

#[test]
fn a_killed_supervisor_leaves_nothing_in_its_successors_way() {
    let cards = cards(51, 6);
    let deployment = Deployment::with(&cards);
    deployment.configure("limits.drain_seconds = 0");
    let mut server = deployment.serve();
    let load = Load::start(&cards, &server);

    // First alone, then with its children, as in a power cut.
    for children_too in [false, true] {
        load.expect_progress();
        let children = [server.host(), server.enclave()];
        server.signal(server.supervisor(), Signal::STOP);
        for child in children.into_iter().filter(|_| children_too) {
            server.signal(child, Signal::KILL);
        }
        server.signal(server.supervisor(), Signal::KILL);
        assert_eq!(server.wait(), None);
        wait_until("its children to end", || {
            children.into_iter().all(has_ended)
        });
        server = deployment.serve();
        *load.shared.ausf.lock().unwrap() = Some(server.sbi.clone());
    }
    load.expect_progress();
    drop(load);
    assert_eq!(server.stop(), Some(0));
    assert_eq!(deployment.dir.join("run").read_dir().unwrap().count(), 0);
}

#[test]
fn an_enclave_that_cannot_be_unlocked_gives_503_until_it_can() {
    let cards = cards(52, 1);
    let deployment = Deployment::with(&cards);
    let (server, mut phone) = (deployment.serve(), Phone::new(&cards[0]));
    let challenge = phone.challenge(&server.sbi);
    let answer = phone.answer(&challenge).body;
    let (key, hidden) = (
        deployment.dir.join("owner.key"),
        deployment.scratch().join("key"),
    );

    std::fs::rename(&key, &hidden).unwrap();
    server.signal(server.enclave(), Signal::KILL);
    server.wait_for_log("the restart failed");
    phone.start(&server.sbi).refused(503, "SYSTEM_FAILURE");
    challenge
        .send(&server.sbi, &answer)
        .refused(503, "SYSTEM_FAILURE");
    server.admin.get("/readyz").expect(503);
    server.admin.get("/healthz").expect(200);

    std::fs::rename(&hidden, &key).unwrap();
    server.wait_ready();
    challenge
        .send(&server.sbi, &answer)
        .refused(503, "SYSTEM_FAILURE");
    assert_eq!(server.failures("lost_context"), 1.0);
    phone.authenticate(&server.sbi);
}

#[test]
fn a_hung_enclave_is_replaced() {
    let cards = cards(53, 1);
    let deployment = Deployment::with(&cards);
    let (server, mut phone) = (deployment.serve(), Phone::new(&cards[0]));

    let hung = server.enclave();
    server.signal(hung, Signal::STOP);
    phone.start(&server.sbi).refused(503, "NF_CONGESTION");
    assert_eq!(server.failures("timeout"), 1.0);
    wait_until("another enclave", || server.enclave() != hung);
    server.wait_ready();
    phone.authenticate(&server.sbi);
}

#[test]
fn a_killed_import_applies_nothing_and_holds_nobody_up() {
    let cards = cards(54, 12_000);
    let deployment = Deployment::with(&cards[..1]);
    let server = deployment.serve();

    let mut import = deployment.command(&["subscriber", "import", "-"]);
    let mut import = Reaped(import.stdin(Stdio::piped()).spawn().unwrap());
    // A pipe holds little, so the import has read most of the cards when this returns.
    let mut input = import.0.stdin.take().unwrap();
    input.write_all(csv(&cards).as_bytes()).unwrap();
    Phone::new(&cards[0]).authenticate(&server.sbi);
    Phone::new(&cards[1]).start(&server.sbi).expect(404);
    drop(import);

    assert_eq!(deployment.supis(), [cards[0].supi.as_str()]);
    deployment.import(&cards[..2]);
    Phone::new(&cards[1]).authenticate(&server.sbi);
}

#[test]
fn two_servers_on_one_store_never_share_an_sqn() {
    let cards = cards(55, 1);
    let deployment = Deployment::with(&cards);
    deployment.configure("limits.drain_seconds = 0");
    let (servers, mut phone) = (
        [deployment.serve(), deployment.serve()],
        Phone::new(&cards[0]),
    );

    let draw = |server: &Server| -> Vec<u64> {
        let burst = || vec![phone.request().to_string(); 5];
        let replies = (0..20).flat_map(|_| server.sbi.post_together(AUTHENTICATIONS, burst()));
        (replies.map(|reply| Challenge::of(&reply).sqn(&cards[0]))).collect()
    };
    let sqns: HashSet<_> = thread::scope(|scope| {
        let other = scope.spawn(|| draw(&servers[1]));
        draw(&servers[0])
            .into_iter()
            .chain(other.join().unwrap())
            .collect()
    });
    assert_eq!(sqns.len(), 200);

    let challenge = phone.challenge(&servers[0].sbi);
    let path = challenge.link.strip_prefix(servers[0].url()).unwrap();
    let misdirected = servers[1]
        .sbi
        .put(path, &phone.clone().answer(&challenge).body);
    misdirected.refused(503, "SYSTEM_FAILURE");
    phone.finish(&servers[0].sbi, &challenge);
    phone.authenticate(&servers[1].sbi);
}
