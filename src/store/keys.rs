//! The installation's keys. They are made on first start, and kept so that a restart disturbs no run.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, core::ObjectMeta};
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair};
use ring::hmac;

use super::{Error, Result, blobs::FORMAT, pairs, plain, save};

const SECRET: &str = "nigari-keys";
const DIGEST_KEY: &str = "digest.key";
const CA_KEY: &str = "ca.key";
const CA_CERTIFICATE: &str = "ca.crt";

pub struct Keys {
    digest: hmac::Key,
    ca_key: String,
    pub ca_certificate: String,
}

impl Keys {
    pub(super) async fn load_or_create(secrets: &Api<Secret>) -> Result<Self> {
        let secret = match secrets.get_opt(SECRET).await? {
            Some(secret) => secret,
            None => match save(secrets, &generate().map_err(unusable)?).await {
                Err(error) if error.is_conflict() => secrets.get(SECRET).await?,
                saved => saved?,
            },
        };
        let data = plain(secret.data);
        let text = |key| {
            let text = data.get(key).and_then(|bytes| String::from_utf8(bytes.clone()).ok());
            text.ok_or_else(|| unusable(format!("it lacks {key}")))
        };
        let digest = hmac::Key::new(hmac::HMAC_SHA256, text(DIGEST_KEY)?.as_bytes());
        Ok(Self { digest, ca_key: text(CA_KEY)?, ca_certificate: text(CA_CERTIFICATE)? })
    }

    /// A digest that can be shown: without the key, nobody can test guesses at a short secret against it.
    pub fn digest(&self, purpose: &str, bytes: &[u8]) -> String {
        let mut context = hmac::Context::with_key(&self.digest);
        [purpose.as_bytes(), &[0], bytes].iter().for_each(|part| context.update(part));
        hex::encode(&context.sign().as_ref()[..16])
    }

    /// A new certificate and key for the gateway, in PEM.
    pub fn server_identity(&self, host: &str) -> Result<(String, String)> {
        let issue = || {
            let issuer = Issuer::new(authority(), KeyPair::from_pem(&self.ca_key)?);
            let (mut params, key) = (CertificateParams::new([host.to_owned()])?, KeyPair::generate()?);
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            Ok((params.signed_by(&key, &issuer)?.pem(), key.serialize_pem()))
        };
        issue().map_err(|error: rcgen::Error| unusable(error))
    }
}

fn authority() -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "nigari gateway authority");
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params
}

fn generate() -> anyhow::Result<Secret> {
    let key = KeyPair::generate()?;
    let data = [
        (CA_CERTIFICATE, authority().self_signed(&key)?.pem()),
        (CA_KEY, key.serialize_pem()),
        (DIGEST_KEY, crate::api::names::random_hex::<32>()),
    ];
    Ok(Secret {
        metadata: ObjectMeta { name: Some(SECRET.into()), annotations: Some(pairs([FORMAT])), ..ObjectMeta::default() },
        data: Some(data.into_iter().map(|(key, text)| (key.to_owned(), ByteString(text.into_bytes()))).collect()),
        ..Secret::default()
    })
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the Secret {SECRET} cannot be used ({why}): restore it, or delete it to get new keys"))
}
