//! A place in a module where the engine stops until the test lets it go, and a ledger of how often it came by.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::Instant;

use crate::{ensure, sandbox, wait_for};

/// A small HTTP server in the sandbox that notes each request, and answers only while it is open.
pub struct Gate {
    address: SocketAddr,
    shared: Arc<(Mutex<Ledger>, Condvar)>,
}

struct Ledger {
    is_open: bool,
    arrivals: Vec<Instant>,
}

/// The answer has to be a state file, for the data source of [`Gate::in_plan`].
const EMPTY_STATE: &str = r#"{"version":4,"terraform_version":"1.0.0","serial":1,"lineage":"gate","outputs":{}}"#;

impl Gate {
    pub fn closed() -> Self {
        let listener = sandbox::listen();
        let shared = Arc::new((Mutex::new(Ledger { is_open: false, arrivals: Vec::new() }), Condvar::new()));
        let gate = Self { address: listener.local_addr().unwrap(), shared: shared.clone() };
        thread::spawn(move || {
            for visitor in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || admit(visitor, &shared));
            }
        });
        gate
    }

    /// One that only counts, until it is closed.
    pub fn opened() -> Self {
        let gate = Self::closed();
        gate.open();
        gate
    }

    pub fn open(&self) {
        self.shared.0.lock().unwrap().is_open = true;
        self.shared.1.notify_all();
    }

    pub fn close(&self) {
        self.shared.0.lock().unwrap().is_open = false;
    }

    /// When an engine came, each time, whether or not it has passed.
    pub fn arrivals(&self) -> Vec<Instant> {
        self.shared.0.lock().unwrap().arrivals.clone()
    }

    pub fn count(&self) -> usize {
        self.arrivals().len()
    }

    #[track_caller]
    pub fn wait_for_arrivals(&self, count: usize) {
        wait_for(&format!("arrival {count} at the gate"), || ensure(self.count() >= count, self.count()));
    }

    /// HCL for a data source, `terraform_remote_state.NAME`, that comes to the gate in every plan.
    /// Destroying can bring it there more than once.
    pub fn in_plan(&self, name: &str) -> String {
        let address = self.address;
        format!(
            r#"
data "terraform_remote_state" "{name}" {{
  backend = "http"
  config  = {{ address = "http://{address}/", retry_max = 0 }}
}}
"#
        )
    }

    /// HCL for a resource, `terraform_data.NAME`, that comes to the gate when it is created.
    /// A new value of the expression `trigger` replaces it.
    pub fn in_apply(&self, name: &str, trigger: &str) -> String {
        self.resource(name, trigger, "")
    }

    /// The same, but it comes when it is destroyed.
    pub fn in_destroy(&self, name: &str, trigger: &str) -> String {
        self.resource(name, trigger, "when = destroy")
    }

    /// A bash command that comes to the gate. The images have no HTTP client.
    pub fn command(&self) -> String {
        let (ip, port) = (self.address.ip(), self.address.port());
        format!("exec 3<>/dev/tcp/{ip}/{port} && echo >&3 && read -r <&3")
    }

    fn resource(&self, name: &str, trigger: &str, when: &str) -> String {
        let command = self.command();
        format!(
            r#"
resource "terraform_data" "{name}" {{
  triggers_replace = [{trigger}]
  provisioner "local-exec" {{
    interpreter = ["bash", "-c"]
    command     = "{command}"
    {when}
  }}
}}
"#
        )
    }
}

/// A failed test must not leave a runner waiting.
impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

fn admit(mut visitor: TcpStream, (ledger, opened): &(Mutex<Ledger>, Condvar)) {
    let mut request = BufReader::new(&visitor).lines().map_while(Result::ok);
    if !request.any(|line| line.is_empty()) {
        return;
    }
    let mut ledger = ledger.lock().unwrap();
    ledger.arrivals.push(Instant::now());
    drop(opened.wait_while(ledger, |ledger| !ledger.is_open));
    let answer = format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{EMPTY_STATE}", EMPTY_STATE.len());
    // The visitor may have been killed meanwhile, which some tests intend.
    let _ = visitor.write_all(answer.as_bytes());
}
