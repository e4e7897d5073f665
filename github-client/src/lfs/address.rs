//! Which addresses an LFS transfer, or the download of a log, may go to.
//!
//! The upstream host supplies the addresses. Without these checks, that host could make the gateway
//! send requests into the gateway's private network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// How a link may be followed.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Route<'a> {
    /// With no further check: the host is the configured upstream host, its media host, or a public
    /// IP address.
    Direct,
    /// Only by connecting to a public address of this host name.
    PublicOnly(&'a str),
}

pub(super) fn route<'a>(link: &'a Url, upstream: &Url) -> Result<Route<'a>, &'static str> {
    if link.scheme() != "https" && link.scheme() != upstream.scheme() {
        return Err("is not https");
    }
    match link.host() {
        host if host == upstream.host() => Ok(Route::Direct),
        Some(Host::Domain(name)) if is_media_host(name, upstream) => Ok(Route::Direct),
        Some(Host::Domain(name)) => Ok(Route::PublicOnly(name)),
        Some(Host::Ipv4(ip)) if is_public_v4(ip) => Ok(Route::Direct),
        Some(Host::Ipv6(ip)) if is_public_v6(ip) => Ok(Route::Direct),
        _ => Err("is a private address"),
    }
}

/// Enterprise Server with subdomain isolation serves LFS objects from `media.HOST`.
fn is_media_host(name: &str, upstream: &Url) -> bool {
    name.strip_prefix("media.").is_some_and(|parent| Some(parent) == upstream.domain())
}

/// A resolver that gives only public addresses for the host name that it holds. The check is made
/// when connecting, so a DNS record that changes cannot evade it. The only other name looked up is
/// that of the operator's proxy, which may have a private address.
#[derive(Clone)]
pub(super) struct PublicOnly(pub String);

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            Ok(Box::new(guard.usable(name.as_str(), found.collect())?.into_iter()) as Addrs)
        })
    }
}

impl PublicOnly {
    fn usable(
        &self,
        name: &str,
        mut found: Vec<SocketAddr>,
    ) -> Result<Vec<SocketAddr>, &'static str> {
        found.retain(|address| !name.eq_ignore_ascii_case(&self.0) || is_public(address.ip()));
        if found.is_empty() { Err("its name leads only to private addresses") } else { Ok(found) }
    }
}

fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    // "This network", carrier NAT, protocol assignments, benchmarks, multicast and reserved.
    let special = matches!(
        ip.octets(),
        [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..]
    );
    !(special || ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.is_documentation())
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    let v4 = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match ip.segments() {
        // Addresses that embed an IPv4 address: mapped, NAT64 and 6to4.
        [0, 0, 0, 0, 0, 0xffff, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x2002, high, low, ..] => v4(high, low),
        // Teredo and documentation.
        [0x2001, 0 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(link: &str, upstream: &str) -> bool {
        route(&link.parse().unwrap(), &upstream.parse().unwrap()).is_ok()
    }

    #[test]
    fn private_addresses_are_refused_in_every_spelling() {
        let v4 = "127.0.0.1 2130706433 0x7f.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.9";
        let v6 =
            "[::1] [::] [fe80::1] [fd00::1] [::ffff:10.0.0.1] [64:ff9b::a00:1] [2002:7f00:1::]";
        for host in v4.split(' ').chain(v6.split(' ')).chain(["100.64.0.1", "224.0.0.1"]) {
            assert!(!allowed(&format!("https://{host}/x"), "https://git.example"), "{host}");
        }
        for host in ["140.82.112.3", "[2606:50c0::1]", "[::ffff:140.82.112.3]"] {
            assert!(allowed(&format!("https://{host}/x"), "https://git.example"), "{host}");
        }
    }

    #[test]
    fn only_the_upstream_host_may_be_private() {
        assert!(allowed("http://10.0.0.5:9000/x", "http://10.0.0.5"));
        assert!(!allowed("http://10.0.0.6/x", "http://10.0.0.5"));
        let (link, upstream) = ("https://store.example/x".parse().unwrap(), "https://git.example");
        assert_eq!(
            route(&link, &upstream.parse().unwrap()),
            Ok(Route::PublicOnly("store.example"))
        );
    }

    #[test]
    fn the_upstreams_media_host_is_trusted_like_the_upstream() {
        let upstream = "https://Git.Example:8443".parse().unwrap();
        for (host, is_trusted) in [
            ("MEDIA.git.example", true),
            ("media.git.example:8443", true),
            ("other.git.example", false),
            ("media.media.git.example", false),
            ("media.git.example.net", false),
            ("media.example", false),
        ] {
            let link = format!("https://{host}/x").parse().unwrap();
            assert_eq!(route(&link, &upstream) == Ok(Route::Direct), is_trusted, "{host}");
        }
        assert!(!allowed("http://media.git.example/x", "https://git.example"));
    }

    #[test]
    fn a_name_keeps_only_its_public_addresses_and_the_proxys_keeps_all() {
        let guard = PublicOnly("store.example".into());
        let [private, public] = ["10.0.0.1:0", "140.82.112.3:0"].map(|text| text.parse().unwrap());
        assert_eq!(guard.usable("store.example", vec![private, public]), Ok(vec![public]));
        assert!(guard.usable("STORE.example", vec![private]).is_err());
        assert_eq!(guard.usable("proxy.example", vec![private]), Ok(vec![private]));
    }

    #[test]
    fn a_link_may_not_be_less_secure_than_upstream() {
        assert!(!allowed("http://git.example/x", "https://git.example"));
        assert!(!allowed("file:///x", "http://git.example"));
    }
}
