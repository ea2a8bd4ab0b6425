//! The objects that the last release is given, and what must be true of them after an upgrade.

use nigari_forges::TestForge;
use serde_json::{Value, json};

use crate::forge::{Gitea, wait_comment};
use crate::{Kind, Object, Repo, Test, ensure, merged, module, wait_for};

/// Fixed, since stored names and digests depend on it. The repository has the same name.
pub const NAMESPACE: &str = "released";
const OBJECTS: [&str; 6] = ["applied", "waiting", "held", "previewed", "infra.envs.dev", "infra.envs.prod"];
/// The longest interval, so that no drift check falls due while the recording is in use.
const TEN_YEARS: &str = "87600h";

const WAITING: &str = r#"
resource "random_id" "node" {
  byte_length = 4
}
output "value" {
  value = "made"
}
"#;

fn applied(version: &str) -> String {
    let variables = "variable \"password\" {\n  sensitive = true\n}\nvariable \"size\" {}\nvariable \"values\" {}\n";
    let database = "resource \"terraform_data\" \"database\" {\n  triggers_replace = [var.password, var.size]\n}\n";
    format!("{variables}{database}{}", module::expression(&format!(r#""${{var.values.region}}-{version}""#)))
}

pub struct Scenario<'a> {
    pub test: &'a Test,
    pub forge: Gitea,
}

impl<'a> Scenario<'a> {
    /// Returns once every object is at rest.
    pub fn create(test: &'a Test) -> Self {
        let (one, two) = (module::output("one"), module::output("two"));
        let forge = Gitea::around(Repo::recreate(NAMESPACE));
        let plain =
            ["held/main.tf", "previewed/main.tf", "envs/dev/main.tf", "envs/prod/main.tf"].map(|it| (it, &*one));
        let others = [("applied/main.tf", &*applied("one")), ("waiting/main.tf", WAITING)];
        let first = forge.repo.push(&[&plain[..], &others].concat());
        let spec = |path: &str, more: Value| merged(json!({"path": path, "interval": TEN_YEARS}), more);

        test.secret("database", json!({"password": "a-throw-away-password"}));
        test.secret("network", json!({"region": "north"}));
        let inputs = json!({
            "vars": [{"name": "size", "value": 3}],
            "varsFrom": [{"kind": "Secret", "name": "database", "optional": true}],
            "readInputsFromSecrets": [{"name": "network", "as": "network"}],
            "values": {"region": "${{ .network.region }}"},
            "destroyResourcesOnDeletion": true,
        });
        let applied_object = test.auto("applied", &forge.repo, spec("applied", inputs));
        let waiting = test.terraform("waiting", &forge.repo, spec("waiting", json!({})));
        let held = test.auto("held", &forge.repo, spec("held", json!({})));
        test.planned("previewed", &forge, spec("previewed", json!({})));
        let stages = ["dev", "prod"].map(|name| json!({"name": name, "folders": [format!("envs/{name}")]}));
        let set = json!({
            "git": {"url": forge.clone_url(), "ref": {"branch": "main"}, "interval": "2s"},
            "folders": ["envs/*"],
            "stages": stages,
            "template": {"spec": {"interval": TEN_YEARS, "approvePlan": "auto"}},
        });
        test.api(Kind::SET).create("infra", json!({"spec": set}));
        [&applied_object, &held].iter().for_each(|object| drop(object.wait_applied(&first)));

        let second = forge.commit("main", &[("applied/main.tf", &applied("two")), ("held/main.tf", &two)]);
        held.wait_value("two");
        let hold = json!({"metadata": {"annotations": {"nigari.dev/plan-at": first}}});
        test.api(Kind::TERRAFORM).patch("held", hold);
        held.approve(&held.wait_plan("")).unwrap();
        held.wait_value("one");
        waiting.wait_plan("");

        let scenario = Self { test, forge };
        scenario.wait_until_followed(&second);
        scenario.forge.commit("change", &[("previewed/main.tf", &two)]);
        wait_comment(&scenario.forge, scenario.forge.open_pull("change"), &[r#""one" -> "two""#]);
        test.wait_for_no_runners();
        scenario
    }

    /// The UID and phase of each of its runs, by name.
    pub fn runs(&self) -> Vec<[String; 3]> {
        let runs = self.test.api(Kind::RUN).list().into_iter();
        let own = runs.filter(|run| OBJECTS.contains(&run.text("/spec/terraform")));
        own.map(|run| [run.name(), run.uid(), run.phase()].map(String::from)).collect()
    }

    /// `before` is what [`Self::runs`] gave before the upgrade.
    pub fn verify(&self, before: &[[String; 3]]) {
        // An object moves to a commit only once it has compared that commit's fingerprint with the stored one.
        self.wait_until_followed(&self.forge.commit("main", &[("README", "Nothing that a module reads")]));
        wait_comment(&self.forge, 1, &[r#""one" -> "two""#]);
        self.history_can_be_read();
        let held = self.test.existing("held");
        assert!(held.wait_value("one").message().contains("Held at"));
        assert_eq!(self.runs(), before, "the upgrade started or ended a run");

        let waiting = self.test.existing("waiting");
        let plan = waiting.wait_plan("");
        assert!(self.test.nigari(&["plan", "waiting"]).unwrap().contains("byte_length"));
        waiting.approve(&plan).unwrap();
        waiting.wait_value("made");
        assert_eq!(waiting.phases(), ["Applied"]);

        let applied = self.test.existing("applied");
        applied.delete();
        applied.wait_gone();
        let state = self.test.api(Kind::SECRET).find("tfstate-default-applied").unwrap_or_default().decoded();
        assert!(state.values().all(|text| !text.contains("terraform_data")), "{state:?}");

        let others = |runs: &[[String; 3]]| {
            let is_other = |[name, ..]: &&[String; 3]| !name.starts_with("applied-") && !name.starts_with("waiting-");
            Vec::from_iter(runs.iter().filter(is_other).cloned())
        };
        assert_eq!(others(&self.runs()), others(before), "the upgrade started or ended a run");
    }

    fn history_can_be_read(&self) {
        let applied = self.test.existing("applied");
        let runs = applied.runs();
        let preview =
            self.test.existing("previewed").runs().into_iter().find(|run| run["spec"]["trigger"] == "PullRequest");
        let versions = self.test.nigari(&["state", "list", "applied"]).unwrap();
        let oldest = versions.lines().last().and_then(|row| row.split(' ').next()).unwrap();
        let checks: [(&[&str], &str); 6] = [
            (&["logs", runs[0].name()], "terraform_data.database: Creation complete"),
            (&["logs", "applied"], "terraform_data.value: Modifications complete"),
            (&["plan", runs[1].name()], "terraform_data.value"),
            (&["plan", preview.as_ref().map_or("", Object::name)], r#""one" -> "two""#),
            (&["outputs", "applied", "value", "--show-sensitive"], "north-two"),
            (&["state", "pull", "applied", "--version", oldest], "north-one"),
        ];
        for (command, part) in checks {
            let printed = self.test.nigari(command).unwrap();
            assert!(printed.contains(part), "{command:?} printed no {part:?}:\n{printed}");
        }
    }

    /// Waits until the set, and each object that follows the branch by itself, is Ready at `commit`.
    fn wait_until_followed(&self, commit: &str) {
        wait_for("the set to roll out", || {
            let set = self.test.api(Kind::SET).get("infra");
            ensure(set.reason() == "RolledOut" && set.message().contains(commit), set.message())
        });
        for name in ["applied", "previewed"] {
            self.test.existing(name).wait_applied(commit);
        }
    }
}
