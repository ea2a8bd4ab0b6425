//! The installation's keys. They are made on first start, and kept so that a restart disturbs no run.

use k8s_openapi::{ByteString, api::core::v1::Secret};
use kube::{Api, core::ObjectMeta};
use rcgen::{BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair};
use ring::hmac;

use super::{Data, Error, Result, Store, blobs::FORMAT, pairs, plain, save};
use crate::api::names::random_hex;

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
        let data = get_or_create(secrets, SECRET, || generate().map_err(unusable)).await?;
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

fn generate() -> anyhow::Result<Vec<(&'static str, String)>> {
    let key = KeyPair::generate()?;
    let certificate = authority().self_signed(&key)?.pem();
    Ok(vec![(CA_CERTIFICATE, certificate), (CA_KEY, key.serialize_pem()), (DIGEST_KEY, random_hex::<32>())])
}

async fn get_or_create(
    secrets: &Api<Secret>,
    name: &str,
    generate: impl FnOnce() -> Result<Vec<(&'static str, String)>>,
) -> Result<Data> {
    if let Some(secret) = secrets.get_opt(name).await? {
        return Ok(plain(secret.data));
    }
    let secret = Secret {
        metadata: ObjectMeta { name: Some(name.into()), annotations: Some(pairs([FORMAT])), ..ObjectMeta::default() },
        data: Some(generate()?.into_iter().map(|(key, text)| (key.into(), ByteString(text.into_bytes()))).collect()),
        ..Secret::default()
    };
    Ok(plain(match save(secrets, &secret).await {
        Err(error) if error.is_conflict() => secrets.get(name).await?.data,
        saved => saved?.data,
    }))
}

impl Store {
    /// What forges sign webhooks with. It has a Secret of its own, because people have to read it.
    pub async fn webhook_token(&self) -> Result<String> {
        let generate = || Ok(vec![("token", random_hex::<24>())]);
        let data = get_or_create(&self.api(self.home()), "nigari-webhook", generate).await?;
        let token = data.get("token").map(|bytes| String::from_utf8_lossy(bytes).trim().to_owned());
        let missing = || Error::Unusable("the Secret nigari-webhook has no token: set one, or delete it".into());
        token.filter(|token| !token.is_empty()).ok_or_else(missing)
    }
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Error::Unusable(format!("the Secret {SECRET} cannot be used ({why}): restore it, or delete it to get new keys"))
}
