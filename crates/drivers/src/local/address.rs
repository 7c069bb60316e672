//! A machine's loopback address follows from its keeper's pid.
//!
//! The kernel keeps pids unique across all servers and users, with no registry to share or clean up, and hands them out
//! in rotation.

use std::{fs, net::Ipv4Addr, os::unix::fs::MetadataExt};

/// 127.16.0.1 to 127.239.255.254, without the hosts 0 and 255 that some programs refuse.
const FIRST_BLOCK: u32 = Ipv4Addr::new(127, 16, 0, 0).to_bits();
const HOSTS_PER_BLOCK: u64 = 254;
const ADDRESSES: u64 = 224 * 256 * HOSTS_PER_BLOCK;

pub fn of_keeper(pid: i32) -> Ipv4Addr {
    address(pid, fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino()))
}

/// Containers can share a network and not their pids, so each pid namespace starts somewhere else in the range.
fn address(pid: i32, namespace: u64) -> Ipv4Addr {
    let start = namespace.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    let index = (start + u64::from(pid.unsigned_abs())) % ADDRESSES;
    let (block, host) = (index / HOSTS_PER_BLOCK, index % HOSTS_PER_BLOCK + 1);
    Ipv4Addr::from_bits(FIRST_BLOCK + (block << 8 | host) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_possible_pid_has_a_loopback_address_of_its_own() {
        let mut taken = vec![false; 1 << 24];
        for pid in 1..=1 << 22 {
            let address = address(pid, 4_026_531_836);
            assert!(matches!(address.octets(), [127, 16..=239, _, 1..=254]), "{address}");
            assert!(!std::mem::replace(&mut taken[address.to_bits() as usize & 0xff_ffff], true));
        }
    }

    #[test]
    fn neighbouring_namespaces_start_far_apart() {
        let [a, b] = [4_026_532_200, 4_026_532_201].map(|inode| address(2, inode).to_bits());
        assert!(a.abs_diff(b) > 100_000);
    }
}
