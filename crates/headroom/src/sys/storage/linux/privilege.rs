//! Whether this process may write past quotas.

use rustix::thread::{CapabilitySet, capabilities};

/// `CAP_SYS_RESOURCE`, and on the host: a container's root has it only over its own user namespace.
pub fn overrides_quotas() -> bool {
    // The kernel gives the first user namespace a fixed inode number.
    const HOST_NAMESPACE: &str = "user:[4026531837]";
    capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_RESOURCE))
        && std::fs::read_link("/proc/self/ns/user").is_ok_and(|link| link.as_os_str() == HOST_NAMESPACE)
}
