//! An admission policy's refusal, with the policy's own message first.

use nigari_util::text;

/// Any other message of the API server is returned as it is.
pub fn cause_first(message: &str) -> String {
    let of_policy = || {
        let (policy, rest) = message.split_once("ValidatingAdmissionPolicy '")?.1.split_once('\'')?;
        Some(("policy", policy, rest.split_once(" denied request: ")?.1))
    };
    let of_webhook = || {
        let (webhook, rest) = message.split_once("admission webhook \"")?.1.split_once('"')?;
        Some(("webhook", webhook, rest.strip_prefix(" denied the request: ")?))
    };
    match of_policy().or_else(of_webhook) {
        Some((kind, name, cause)) => {
            format!("{} (Refused by the admission {kind} {name}.)", text::sentence(cause.trim()))
        }
        None => message.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_s_message_comes_first_and_other_refusals_stay() {
        let policy = "terraformruns.nigari.dev \"app-1\" is forbidden: ValidatingAdmissionPolicy 'freeze' with binding \
                      'prod' denied request: Prod is frozen";
        assert_eq!(cause_first(policy), "Prod is frozen. (Refused by the admission policy freeze.)");
        let webhook = "admission webhook \"validate.test\" denied the request: \n\nNot on Friday.\n";
        assert_eq!(cause_first(webhook), "Not on Friday. (Refused by the admission webhook validate.test.)");
        let rbac = "secrets \"a\" is forbidden: User \"ada\" cannot get resource \"secrets\"";
        assert_eq!(cause_first(rbac), rbac);
    }
}
