//! Which addresses a webhook may have. A tenant chooses the URL, and the call comes from inside the
//! operator's network.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
    sync::{Arc, LazyLock},
};

use ipnet::IpNet;
use penstock_wire::limits;
use url::{Host, Url};

/// The networks that are not the public internet. They are those of IANA's registries of special
/// addresses, Azure's address for its host, and all of IPv6 outside 2000::/3. That includes every way to
/// tunnel to an IPv4 address.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let networks = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 \
        192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        168.63.129.16/32 \
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    networks.split(' ').map(|network| network.parse().expect("these are valid")).collect()
});

/// Allows HTTPS to public addresses, and HTTP too to the networks that the operator has listed.
#[derive(Debug, Clone, Default)]
pub struct AddressGuard {
    listed: Arc<[IpNet]>,
}

/// Why a URL may not be called. It names no address, since a host's may be the operator's secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Forbidden {
    #[error("a webhook's URL is a whole https:// address of up to 2,000 bytes")]
    Malformed,
    #[error("a webhook's URL has no user name or password: check each call's signature instead")]
    Credentials,
    #[error(
        "only public HTTPS addresses are called, unless the operator lists others in PENSTOCK_WEBHOOK_ALLOW"
    )]
    Address,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scheme {
    Http,
    Https,
}

impl FromStr for AddressGuard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |network: &str| {
            let parsed = network.parse().or_else(|_| network.parse::<IpAddr>().map(IpNet::from));
            parsed.map_err(|_| format!("{network:?} is not a network, such as 10.0.0.0/8"))
        };
        let networks = text.split([',', ' ']).filter(|network| !network.is_empty());
        Ok(Self { listed: networks.map(parse).collect::<Result<_, _>>()? })
    }
}

impl AddressGuard {
    /// Parses a URL, and checks all that it shows by itself. A host's name is checked by the addresses
    /// that it has when a connection is made.
    pub fn check_url(&self, text: &str) -> Result<Url, Forbidden> {
        let url =
            Url::parse(text).ok().filter(|url| url.as_str().len() <= limits::WEBHOOK_URL_BYTES);
        let url = url.ok_or(Forbidden::Malformed)?;
        let scheme = Scheme::of(&url)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Forbidden::Credentials);
        }
        let is_allowed = match url.host().ok_or(Forbidden::Malformed)? {
            Host::Ipv4(address) => self.allows(address.into(), scheme),
            Host::Ipv6(address) => self.allows(address.into(), scheme),
            Host::Domain(name)
                if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") =>
            {
                self.allows(Ipv4Addr::LOCALHOST.into(), scheme)
                    || self.allows(Ipv6Addr::LOCALHOST.into(), scheme)
            }
            Host::Domain(_) => scheme == Scheme::Https || !self.listed.is_empty(),
        };
        if is_allowed { Ok(url) } else { Err(Forbidden::Address) }
    }

    pub(crate) fn allows(&self, address: IpAddr, scheme: Scheme) -> bool {
        let address = address.to_canonical();
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&address));
        is_in(&self.listed) || scheme == Scheme::Https && !is_in(&NOT_PUBLIC)
    }
}

impl Scheme {
    pub fn of(url: &Url) -> Result<Self, Forbidden> {
        match url.scheme() {
            "http" => Ok(Self::Http),
            "https" => Ok(Self::Https),
            _ => Err(Forbidden::Malformed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(listed: &str, url: &str) -> Result<(), Forbidden> {
        listed.parse::<AddressGuard>().expect("valid networks").check_url(url).map(drop)
    }

    #[test]
    fn only_public_addresses_pass_however_they_are_spelt() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 0177.0.0.1 0.0.0.0 0 10.1.2.3 172.16.0.1 172.31.255.255 \
            192.168.1.1 169.254.169.254 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 １２７.0.0.1 \
            localhost LOCALHOST. a.localhost [::1] [::] [::ffff:127.0.0.1] [::ffff:a9fe:a9fe] [::10.0.0.1] \
            [64:ff9b::a00:1] [2002:a00:1::] [2001:0:1::] [fd00:ec2::254] [fe80::1] [ff02::1]";
        for host in hosts.split(' ') {
            assert_eq!(check("", &format!("https://{host}/")), Err(Forbidden::Address), "{host}");
        }
        for host in [
            "1.1.1.1",
            "172.32.0.1",
            "100.128.0.1",
            "[2606:4700::1]",
            "[::ffff:1.1.1.1]",
            "hooks.example:8443",
        ] {
            assert_eq!(check("", &format!("https://{host}/")), Ok(()), "{host}");
            assert_eq!(check("", &format!("http://{host}/")), Err(Forbidden::Address), "{host}");
        }
    }

    #[test]
    fn a_listed_network_is_open_to_both_schemes_and_opens_no_other() {
        let listed = "10.1.0.0/16, ::1";
        for url in
            ["http://10.1.2.3/", "https://10.1.2.3/", "http://[::1]:9/", "http://inside.example/"]
        {
            assert_eq!(check(listed, url), Ok(()), "{url}");
        }
        for url in ["http://10.2.0.1/", "https://127.0.0.1/", "http://1.1.1.1/"] {
            assert_eq!(check(listed, url), Err(Forbidden::Address), "{url}");
        }
        assert!("10.0.0.0/33".parse::<AddressGuard>().is_err());
    }

    #[test]
    fn other_schemes_credentials_and_long_urls_are_refused() {
        let long = format!("https://a.example/{}", "x".repeat(limits::WEBHOOK_URL_BYTES));
        for url in ["ftp://a.example/", "file:///etc/hosts", "a.example/hook", "", &long] {
            assert_eq!(check("", url), Err(Forbidden::Malformed), "{url}");
        }
        assert_eq!(check("", "https://me:pw@a.example/"), Err(Forbidden::Credentials));
    }
}
