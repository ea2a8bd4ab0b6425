//! What a runner asks of other servers: a verdict on its plan, and signs of life after its apply.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{duration::DurationText, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthCheckSpec {
    /// Its name in messages.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// `http` passes on a status from 200 to 399, and `tcp` on a connection.
    #[serde(rename = "type")]
    pub kind: Probe,
    /// For `http`: the URL. `${{ .key }}` stands for a key of the outputs Secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub url: String,
    /// For `tcp`: `host:port`, with the same templates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub address: String,
    /// The limit for this check. The default is 20s.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<DurationText>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Probe {
    Tcp,
    Http,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealthCheck {
    pub name: String,
    pub probe: Probe,
    /// A template of the URL or address.
    pub target: String,
    pub timeout: Duration,
}

impl HealthCheckSpec {
    pub fn validate(&self) -> Result<HealthCheck, String> {
        let (field, target) = if self.kind == Probe::Http { ("url", &self.url) } else { ("address", &self.address) };
        if target.trim().is_empty() {
            return Err(format!("spec.healthChecks has {} without its {field}: add it", self.name));
        }
        let timeout = self.timeout.as_ref().map(|text| text.any("spec.healthChecks[].timeout")).transpose()?;
        let timeout = timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(Duration::from_secs(20));
        Ok(HealthCheck { name: self.name.clone(), probe: self.kind, target: target.clone(), timeout })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebhookSpec {
    /// When it is called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stage: Option<WebhookStage>,
    /// `false` turns it off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enabled: Option<bool>,
    /// Where the runner posts JSON. The answer must be status 200 and a JSON object.
    pub url: String,
    /// `SpecAndPlan` (the default), `SpecOnly` or `PlanOnly`. Sensitive values are left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub payload_type: Option<String>,
    /// A template over the answer, such as `${{ .passed }}`. `true` or `yes` passes, and `false` or `no` rejects.
    pub test_expression: String,
    /// A template over the answer, for the message of a rejection.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error_message_template: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WebhookStage {
    PostPlanning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Payload {
    SpecAndPlan,
    SpecOnly,
    PlanOnly,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Webhook {
    pub url: String,
    pub payload: Payload,
    pub test: String,
    pub message: String,
}

impl WebhookSpec {
    pub fn is_enabled(&self) -> bool {
        self.enabled != Some(false)
    }

    pub fn validate(&self) -> Result<Webhook, String> {
        let payload = match self.payload_type.as_deref() {
            None | Some("" | "SpecAndPlan") => Payload::SpecAndPlan,
            Some("SpecOnly") => Payload::SpecOnly,
            Some("PlanOnly") => Payload::PlanOnly,
            Some(other) => {
                return Err(format!(
                    "spec.webhooks[].payloadType is {other:?}: write SpecAndPlan, SpecOnly or PlanOnly"
                ));
            }
        };
        let url = url::Url::parse(self.url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or("spec.webhooks[].url must be an http or https URL")?.into();
        Ok(Webhook { url, payload, test: self.test_expression.clone(), message: self.error_message_template.clone() })
    }
}

/// How the health checks went.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// Why the first one that failed did.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<String>,
}
