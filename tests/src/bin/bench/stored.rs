//! All that the cluster holds for one object.

use nigari_tests::sandbox::CONTROLLER_NAMESPACE;
use nigari_tests::{Api, Kind, Object, Test};

pub struct Stored {
    pub kind: Kind,
    pub api: Api,
    pub object: Object,
}

impl Stored {
    /// The object itself comes first. `name` must be no part of another object's.
    pub fn all_of(test: &Test, name: &str) -> Vec<Self> {
        let own =
            [Kind::TERRAFORM, Kind::RUN, Kind::SECRET, Kind::LEASE].map(|kind| (kind, test.api(kind), String::new()));
        let home = Api::namespaced(Kind::SECRET, CONTROLLER_NAMESPACE);
        let places = own.into_iter().chain([(Kind::SECRET, home, format!("nigari.dev/namespace={}", test.namespace))]);
        let all = places.flat_map(|(kind, api, labels)| {
            api.labelled(&labels).into_iter().map(move |object| Self { kind, api: api.clone(), object })
        });
        all.filter(|stored| stored.object["metadata"].to_string().contains(name)).collect()
    }

    pub fn label(&self, name: &str) -> &str {
        self.object["metadata"]["labels"][name].as_str().unwrap_or_default()
    }

    /// The kind of blob, or nothing.
    pub fn blob(&self) -> &str {
        self.label("nigari.dev/blob")
    }

    /// Each run adds one, until the history is full.
    pub fn is_of_run(&self) -> bool {
        self.kind.name == Kind::RUN.name || ["log", "diff", "plan", "text", "journal", "state"].contains(&self.blob())
    }

    pub fn bytes(&self) -> usize {
        self.api.stored_bytes(self.object.name())
    }

    fn title(&self) -> String {
        match (self.kind.name, self.blob()) {
            ("Secret", "state") => "Secret: a version of state".into(),
            ("Secret", "") if self.label("tfstate") == "true" => "Secret: state".into(),
            ("Secret", "") => "Secret: `writeOutputsToSecret`".into(),
            (kind, "") => kind.into(),
            (_, blob) => format!("Secret: {blob}"),
        }
    }
}

pub fn print_sizes(stored: &[Stored]) {
    println!("\nBytes in etcd after one apply of a small module, without Events or etcd's own history\n");
    println!("| What | For each object | For each run |\n|---|---|---|");
    let mut totals = [0, 0];
    for item in stored {
        let (mut cells, column, bytes) = ([String::new(), String::new()], usize::from(item.is_of_run()), item.bytes());
        (cells[column], totals[column]) = (bytes.to_string(), totals[column] + bytes);
        println!("| {} | {} |", item.title(), cells.join(" | "));
    }
    println!("| In all | {} | {} |", totals[0], totals[1]);
}
