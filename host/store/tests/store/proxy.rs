//! A relay on loopback between a store and PostgreSQL, which counts round trips and can fail.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use corekeep_store::Location;

use crate::support::Site;

#[derive(Default)]
struct State {
    /// Times that the client spoke after the server had.
    round_trips: usize,
    client_spoke_last: bool,
    /// From this round trip on, what the client says is lost.
    silent_from: Option<usize>,
    refusing: bool,
    closed: bool,
    sockets: Vec<TcpStream>,
}

pub struct Proxy {
    /// The site's store, through the relay.
    pub location: Location,
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub fn new(site: &Site) -> Self {
        let shown = site.location.to_string();
        let server = shown.split(['@', '/']).nth(3).unwrap().to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, state) = (
            listener.local_addr().unwrap(),
            Arc::<Mutex<State>>::default(),
        );
        let shared = state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut state = shared.lock().unwrap();
                if state.closed {
                    return;
                }
                if !state.refusing {
                    let server = TcpStream::connect(&server).unwrap();
                    relay(&client, &server, true, shared.clone());
                    relay(&server, &client, false, shared.clone());
                    state.sockets.extend([client, server]);
                }
            }
        });
        let url = format!("{}&host={address}&sslmode=disable", site.url);
        Self {
            location: Location::parse(&url, site.path()).unwrap(),
            address,
            state,
        }
    }

    pub fn round_trips(&self, work: impl FnOnce()) -> usize {
        let before = self.state.lock().unwrap().round_trips;
        work();
        self.state.lock().unwrap().round_trips - before
    }

    /// Lets this many more round trips pass, and then keeps the connections open but dead.
    pub fn fall_silent_after(&self, round_trips: usize) {
        let mut state = self.state.lock().unwrap();
        state.silent_from = Some(state.round_trips + round_trips + 1);
    }

    /// Breaks every connection, and says whether to take new ones.
    pub fn cut(&self, accept: bool) {
        let mut state = self.state.lock().unwrap();
        state.refusing = !accept;
        for socket in state.sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut(false);
        self.state.lock().unwrap().closed = true;
        let _ = TcpStream::connect(self.address);
    }
}

fn relay(from: &TcpStream, to: &TcpStream, is_client: bool, state: Arc<Mutex<State>>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 20];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let mut state = state.lock().unwrap();
            state.round_trips += usize::from(is_client && !state.client_spoke_last);
            state.client_spoke_last = is_client;
            let silent = state
                .silent_from
                .is_some_and(|first| state.round_trips >= first);
            drop(state);
            if !silent && to.write_all(&buffer[..length]).is_err() {
                return;
            }
        }
    });
}
