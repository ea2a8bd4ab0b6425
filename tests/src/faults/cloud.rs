//! A module that needs no provider, and the server that it tells of all that it makes and destroys.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::thread;

use serde_json::{Value, json};

use super::ledger::Ledger;
use super::oracle::{Entry, Resource};
use super::state::State;
use super::{Moment, readable};
use crate::sandbox;

/// The resource that an apply makes last.
pub const LAST: &str = "terraform_data.last";

/// The resource that only another value of the variable `name` replaces.
pub const KEPT: &str = "terraform_data.kept";
/// What each version replaces.
pub const REPLACED: [&str; 2] = ["terraform_data.replaced", LAST];

pub struct Cloud {
    pub address: SocketAddr,
}

impl Cloud {
    pub fn start(ledger: Arc<Ledger>, state: State) -> Self {
        let listener = sandbox::listen();
        let address = listener.local_addr().unwrap();
        thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let (ledger, state) = (ledger.clone(), state.clone());
                thread::spawn(move || serve(caller, &ledger, &state));
            }
        });
        Self { address }
    }

    /// How many resources [`Self::module`] has.
    pub fn size(version: usize) -> usize {
        3 + version
    }

    /// Each version keeps one resource, replaces two, and adds one. The server gives each plan a number, which the
    /// saved plan carries to the apply. One resource holds and prints `password`, which is not declared sensitive.
    pub fn module(&self, version: usize) -> String {
        let resource = |name: &str, index: &str, settings: &str| {
            let plan = "${data.terraform_remote_state.plan.outputs.number}";
            let made = self.call(&format!("made/terraform_data.{name}{index}/${{self.id}}/{plan}/$POD_NAME"));
            let destroyed = self.call("destroyed/${self.id}");
            let [made, destroyed] = [made, destroyed].map(|call| format!("echo $INPUT; {call}"));
            format!(
                r#"
resource "terraform_data" "{name}" {{
  {settings}
  provisioner "local-exec" {{
    interpreter = ["bash", "-c"]
    environment = {{ INPUT = jsonencode(self.input) }}
    command     = {made:?}
  }}
  provisioner "local-exec" {{
    when        = destroy
    interpreter = ["bash", "-c"]
    environment = {{ INPUT = jsonencode(self.input) }}
    command     = {destroyed:?}
  }}
}}
"#
            )
        };
        let address = self.address;
        let head = format!(
            r#"
variable "name" {{
  default = "unnamed"
}}

variable "password" {{
  default = "none"
}}

data "terraform_remote_state" "plan" {{
  backend = "http"
  config  = {{ address = "http://{address}/plan", retry_max = 0 }}
}}

output "value" {{
  value = "{version}"
}}
"#
        );
        head + &resource("kept", "", "triggers_replace = var.name")
            + &resource(
                "replaced",
                "",
                &format!("triggers_replace = [{version}, terraform_data.kept.id]\n  input = var.password"),
            )
            + &resource(
                "added",
                "[${count.index}]",
                &format!("count = {version}\n  input = terraform_data.replaced.id"),
            )
            + &resource("last", "", "triggers_replace = terraform_data.added[*].id")
    }

    /// A script that stands before the engine on the PATH. Nothing in a module runs while a plan is being restored.
    /// It leaves what looks like an installed provider, or the pod that restores the plan would call no init.
    pub fn engine_wrapper(&self) -> String {
        let call = self.call("init/$POD_NAME");
        let call = format!("{call}; mkdir -p .terraform/providers/registry.test/any/unused/1.0.0/linux_amd64");
        format!("#!/bin/bash\nif [ \"$1\" = init ]; then {call}; fi\nPATH=${{PATH#*:}}\nexec \"${{0##*/}}\" \"$@\"\n")
    }

    /// The images have no HTTP client.
    fn call(&self, path: &str) -> String {
        let (ip, port) = (self.address.ip(), self.address.port());
        format!(r#"exec 3<>/dev/tcp/{ip}/{port} && printf 'GET /%s \n\n' "{path}" >&3 && read -r <&3"#)
    }
}

fn serve(mut caller: TcpStream, ledger: &Arc<Ledger>, state: &State) -> Option<()> {
    let lines = BufReader::new(&caller).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let path = Vec::from_iter(head.first()?.split(' ').nth(1)?.split('/').skip(1));
    let mut answer = Value::Null;
    match path[..] {
        ["init", pod] => {
            if std::mem::replace(&mut ledger.book().pod, pod.into()) != pod {
                readable::follow_pod_log(&state.namespace, pod, ledger.clone());
            }
            if pod.rsplit('-').nth(1) == Some("apply") {
                ledger.pass(Moment::Waiting);
            }
        }
        ["plan"] => {
            answer = begin_plan(ledger, state);
            ledger.pass(Moment::Plan);
        }
        ["made", address, id, plan, pod] => {
            let resource = Resource { address: address.into(), id: id.into() };
            ledger.note(Entry::Made { resource, plan: plan.parse().ok()?, pod: pod.into() });
            if address.starts_with("terraform_data.added") {
                ledger.pass(Moment::Apply);
            }
        }
        ["destroyed", id] => ledger.note(Entry::Destroyed(id.into())),
        _ => return None,
    }
    let answer = answer.to_string();
    caller.write_all(format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).as_bytes()).ok()
}

/// A state file with the plan's number. Only a plan can replace what is tainted, so a look at each misses nothing.
fn begin_plan(ledger: &Ledger, state: &State) -> Value {
    let tainted = state.tainted();
    let mut book = ledger.book();
    book.entries.extend(tainted.into_iter().map(|resource| Entry::Tainted(resource.id)));
    book.plans += 1;
    let outputs = json!({"number": {"value": book.plans, "type": "number"}});
    json!({"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "ledger", "outputs": outputs})
}
