//! The home network keys in the configuration of a core's UDM.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use corekeep_aka::{HomeKey, HomePublicKey, Profile};
use corekeep_simfile::{Document, read_home_key, read_yaml};
use zeroize::Zeroizing;

use crate::Core;

/// Reads Open5GS's `udm.yaml` and the key files that it names, or free5GC's `udmcfg.yaml`.
pub fn read_home_keys(
    core: Core,
    config: &Path,
    read: impl Fn(&Path) -> Result<Zeroizing<Vec<u8>>>,
) -> Result<Vec<HomeKey>> {
    let file = read(config)?;
    let keys = read_yaml(&file)
        .map_err(Into::into)
        .and_then(|document| match core {
            Core::Open5gs => of_open5gs(&document, |path| {
                read(&config.parent().unwrap_or(config).join(path))
            }),
            Core::Free5gc => of_free5gc(&document),
        });
    keys.with_context(|| config.display().to_string())
}

fn of_open5gs(
    config: &Document,
    read: impl Fn(&Path) -> Result<Zeroizing<Vec<u8>>>,
) -> Result<Vec<HomeKey>> {
    ensure!(
        config.has("udm"),
        "it has no udm section; name Open5GS's udm.yaml"
    );
    // Before release 2.7 the list was at the top.
    let list = if config.has("hnet") {
        "hnet"
    } else {
        "udm.hnet"
    };
    each(config, list, |_, item| {
        let value = |name| config.get(&format!("{item}.{name}"));
        let id = value("id").and_then(|id| id.parse().ok());
        let id = id.context("its id is no number from 0 to 255")?;
        let profile = profile(value("scheme"))?;
        let file = Path::new(value("key").context("it names no key file")?);
        let secret =
            read_home_key(profile, &read(file)?).with_context(|| file.display().to_string())?;
        Ok(HomeKey::new(id, profile, &secret)?)
    })
}

fn of_free5gc(config: &Document) -> Result<Vec<HomeKey>> {
    ensure!(
        config.has("configuration.SuciProfile") || !config.has("configuration.keys"),
        "its keys have no ids, as in early releases of free5GC; leave out --config, and add each with \"corekeep hnkey import\" under the id that the cards use"
    );
    let mut services = config.entries().iter().map(|entry| &entry.text);
    ensure!(
        config.has("configuration.SuciProfile") || services.any(|it| it.starts_with("nudm-")),
        "it has no SuciProfile and no nudm service; name free5GC's udmcfg.yaml"
    );
    each(config, "configuration.SuciProfile", |place, item| {
        let value = |name| config.get(&format!("{item}.{name}"));
        let id = u8::try_from(place + 1)
            .ok()
            .context("its place is over the last id, 255")?;
        let profile = profile(value("ProtectionScheme"))?;
        let secret = value("PrivateKey").context("it has no PrivateKey")?;
        let secret = read_home_key(profile, secret.as_bytes()).context("PrivateKey")?;
        let key = HomeKey::new(id, profile, &secret)?;
        if let Some(stated) = value("PublicKey") {
            let stated = base16ct::mixed::decode_vec(stated).ok();
            ensure!(
                stated.and_then(|it| HomePublicKey::new(id, profile, &it).ok())
                    == Some(key.public_key()),
                "its PublicKey does not belong to its PrivateKey; find out which the cards hold, and correct the other"
            );
        }
        Ok(key)
    })
}

/// Reads each item of a list, given its place and its path.
fn each(
    config: &Document,
    list: &str,
    key: impl Fn(usize, &str) -> Result<HomeKey>,
) -> Result<Vec<HomeKey>> {
    let items = (0..).map(|place| (place, format!("{list}.{place}")));
    let keys = (items.take_while(|(_, item)| config.has(item)))
        .map(|(place, item)| {
            key(place, &item).with_context(|| format!("item {} of {list}", place + 1))
        })
        .collect::<Result<Vec<_>>>()?;
    let is_filled = |it: &corekeep_simfile::Entry| it.path.starts_with(list) && !it.text.is_empty();
    ensure!(
        !keys.is_empty() || !config.entries().iter().any(is_filled),
        "{list} is not a list; begin each key with a dash"
    );
    Ok(keys)
}

fn profile(scheme: Option<&str>) -> Result<Profile> {
    match scheme
        .and_then(|id| id.parse().ok())
        .and_then(Profile::from_scheme_id)
    {
        Some(profile) => Ok(profile),
        None => bail!("its scheme is neither 1 (Profile A) nor 2 (Profile B)"),
    }
}
