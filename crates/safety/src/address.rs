//! Which addresses a stranger's URL may lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Public,
    Loopback,
    /// Private, link-local, multicast or reserved.
    Internal,
}

/// The IPv4 blocks that the IANA special-purpose registry does not mark as globally reachable, and multicast.
const INTERNAL_V4: [(Ipv4Addr, u32); 13] = [
    (Ipv4Addr::new(0, 0, 0, 0), 8),
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(127, 0, 0, 0), 8),
    (Ipv4Addr::new(169, 254, 0, 0), 16),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 0, 0, 0), 24),
    (Ipv4Addr::new(192, 0, 2, 0), 24),
    (Ipv4Addr::new(192, 88, 99, 0), 24),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(198, 51, 100, 0), 24),
    (Ipv4Addr::new(203, 0, 113, 0), 24),
];
const FIRST_MULTICAST_OCTET: u8 = 224;

/// Suffixes that are reserved for, or by custom used on, private networks.
const INTERNAL_SUFFIXES: [&str; 9] =
    ["local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa", "onion"];

/// Whether a secret may be sent there.
pub fn is_secure(url: &Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && Scope::of_url(url) == Scope::Loopback)
}

impl Scope {
    pub fn of_ip(ip: IpAddr) -> Self {
        match ip.to_canonical() {
            ip if ip.is_loopback() => Self::Loopback,
            IpAddr::V4(ip) if is_public_v4(ip) => Self::Public,
            IpAddr::V6(ip) if is_public_v6(ip) => Self::Public,
            _ => Self::Internal,
        }
    }

    /// What the URL's text alone shows. A name that looks public must be checked again after DNS.
    pub fn of_url(url: &Url) -> Self {
        match url.host() {
            Some(Host::Ipv4(ip)) => Self::of_ip(ip.into()),
            Some(Host::Ipv6(ip)) => Self::of_ip(ip.into()),
            Some(Host::Domain(name)) => Self::of_name(name.trim_end_matches('.')),
            None => Self::Internal,
        }
    }

    fn of_name(name: &str) -> Self {
        match name.rsplit_once('.') {
            None if name == "localhost" => Self::Loopback,
            Some((_, "localhost")) => Self::Loopback,
            Some((_, suffix)) if !INTERNAL_SUFFIXES.contains(&suffix) => Self::Public,
            _ => Self::Internal,
        }
    }

    pub fn is_allowed(self, allow_loopback: bool) -> bool {
        self == Self::Public || (self == Self::Loopback && allow_loopback)
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    let is_within = |&(network, prefix): &(Ipv4Addr, u32)| (ip.to_bits() ^ network.to_bits()) >> (32 - prefix) == 0;
    ip.octets()[0] < FIRST_MULTICAST_OCTET && !INTERNAL_V4.iter().any(is_within)
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    match ip.segments() {
        // NAT64 is how an IPv6-only machine reaches IPv4, so the address inside decides.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4(Ipv4Addr::from_bits(ip.to_bits() as u32)),
        // Protocol assignments (Teredo among them), documentation and 6to4.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x2002, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// Where a URL is a repository's, and not a server's.
pub const CODE_HOSTS: [&str; 4] = ["github.com", "gitlab.com", "codeberg.org", "bitbucket.org"];

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_scope(scope: Scope, hosts: &str) {
        for host in hosts.split_whitespace() {
            assert_eq!(Scope::of_url(&format!("http://{host}/").parse().unwrap()), scope, "{host}");
        }
    }

    #[test]
    fn every_spelling_of_loopback_is_loopback() {
        assert_scope(
            Scope::Loopback,
            "localhost LOCALHOST. a.localhost 127.0.0.1 127.9 2130706433 0x7f.1 017700000001",
        );
        assert_scope(Scope::Loopback, "[::1] [::ffff:127.0.0.1]");
    }

    #[test]
    fn private_and_reserved_addresses_are_internal() {
        assert_scope(Scope::Internal, "0.0.0.0 10.1.2.3 100.64.0.0 100.127.255.255 169.254.7.7 172.31.0.1 192.168.0.1");
        assert_scope(
            Scope::Internal,
            "198.19.0.1 203.0.113.9 224.0.0.1 255.255.255.255 printer nas.local db.internal.",
        );
        assert_scope(Scope::Internal, "[::] [fe80::1] [fd00::1] [ff02::1] [::ffff:10.0.0.1] [::10.0.0.1] [2001::1]");
        assert_scope(Scope::Internal, "[64:ff9b::10.0.0.1] [64:ff9b::127.0.0.1] [2002:a00:1::] [2001:db8::1]");
    }

    #[test]
    fn the_neighbours_of_those_blocks_are_public() {
        assert_scope(Scope::Public, "docs.example.com 11.0.0.0 100.63.255.255 100.128.0.0 172.32.0.0 223.255.255.255");
        assert_scope(
            Scope::Public,
            "[2600::1] [2001:200::1] [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] localhost.example.com",
        );
    }

    #[test]
    fn nothing_that_the_standard_library_calls_special_is_public() {
        let mut rng = fastrand::Rng::with_seed(3);
        for ip in (0..200_000).map(|_| Ipv4Addr::from_bits(rng.u32(..))) {
            let is_special =
                ip.is_private() || ip.is_link_local() || ip.is_multicast() || ip.is_documentation() || ip.is_loopback();
            assert!(!is_special || Scope::of_ip(ip.into()) != Scope::Public, "{ip}");
            assert_eq!(Scope::of_ip(ip.into()), Scope::of_ip(ip.to_ipv6_mapped().into()));
        }
    }
}
