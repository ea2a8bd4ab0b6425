//! A repository with a way of its own to Gitea, so that its forge can be down while others work.

use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::{io, thread};

use crate::{Repo, Test, ensure, sandbox, wait_for};

pub struct Remote {
    pub(super) repo: Repo,
    pub(super) url: String,
    pub(super) poll_interval: &'static str,
    line: Arc<Line>,
}

#[derive(Default)]
struct Line {
    is_down: AtomicBool,
    refusals: AtomicUsize,
}

/// The forge is back when this is dropped.
pub(super) struct Down(Arc<Line>);

impl Remote {
    pub fn create(test: &Test, poll_interval: &'static str) -> Self {
        let (repo, listener, line) = (test.repo(&[]), sandbox::listen(), Arc::new(Line::default()));
        let url = repo.url().replace("gitea.test", &format!("gitea.test:{}", listener.local_addr().unwrap().port()));
        let remote = Self { repo, url, poll_interval, line: line.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if line.is_down.load(SeqCst) {
                    line.refusals.fetch_add(1, SeqCst);
                } else {
                    thread::spawn(move || relay(&client));
                }
            }
        });
        remote
    }

    /// Returns once the controller has found the forge down.
    pub(super) fn take_down(&self) -> Down {
        let (down, before) = (Down(self.line.clone()), self.line.refusals.load(SeqCst));
        self.line.is_down.store(true, SeqCst);
        wait_for("a fetch to fail", || ensure(self.line.refusals.load(SeqCst) > before, "none was tried"));
        down
    }
}

impl Drop for Down {
    fn drop(&mut self) {
        self.0.is_down.store(false, SeqCst);
    }
}

fn relay(client: &TcpStream) -> io::Result<()> {
    let server = TcpStream::connect(sandbox::read("addresses/gitea"))?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true)?;
        let copied = io::copy(&mut from, &mut to);
        to.shutdown(if copied.is_ok() { Shutdown::Write } else { Shutdown::Both })
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(client, &server));
        pump(&server, client)
    })
}
