//! Confines a child process: Landlock for files, seccomp for the network.

use std::path::PathBuf;
use std::process::Command;

/// What a confined process may reach, besides the system's programs and libraries.
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    /// Files and folders that it may read and run.
    pub read: Vec<PathBuf>,
    /// Files and folders that it may also change.
    pub write: Vec<PathBuf>,
    /// Whether it may open sockets, Unix ones included.
    pub network: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("this system cannot confine a process: {0}")]
    Unsupported(String),
    #[error("the sandbox path {} cannot be opened: {cause}", path.display())]
    Path { path: PathBuf, cause: std::io::Error },
}

impl Sandbox {
    /// Makes `command` start confined, or says why that cannot be done.
    pub fn confine(&self, command: &mut Command) -> Result<(), SandboxError> {
        #[cfg(target_os = "linux")]
        return linux::confine(self, command);
        #[cfg(not(target_os = "linux"))]
        {
            let _ = command;
            Err(SandboxError::Unsupported("the sandbox needs Linux".into()))
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::fs::OpenOptionsExt;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use landlock::{
        ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
        path_beneath_rules,
    };
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    use super::{Sandbox, SandboxError};

    /// What programs need in order to start. Landlock itself keeps a confined process out of the
    /// environment and memory of others under /proc.
    const SYSTEM_READ: &[&str] = &[
        "/bin",
        "/sbin",
        "/lib",
        "/lib32",
        "/lib64",
        "/usr",
        "/nix/store",
        "/proc",
        "/sys/devices/system/cpu",
        "/dev/random",
        "/dev/urandom",
        "/etc/alternatives",
        "/etc/ca-certificates",
        "/etc/gai.conf",
        "/etc/gitconfig",
        "/etc/group",
        "/etc/host.conf",
        "/etc/hosts",
        "/etc/ld.so.cache",
        "/etc/localtime",
        "/etc/mime.types",
        "/etc/nsswitch.conf",
        "/etc/os-release",
        "/etc/passwd",
        "/etc/pki/ca-trust",
        "/etc/pki/tls/certs",
        "/etc/resolv.conf",
        "/etc/ssl/cert.pem",
        "/etc/ssl/certs",
        "/etc/ssl/openssl.cnf",
    ];
    const SYSTEM_WRITE: &[&str] = &["/dev/null", "/dev/zero", "/dev/full"];

    pub(super) fn confine(sandbox: &Sandbox, command: &mut Command) -> Result<(), SandboxError> {
        // The rules below skip a path that is missing, which would hide a typo.
        for path in sandbox.read.iter().chain(&sandbox.write) {
            let opened = File::options().read(true).custom_flags(libc::O_PATH).open(path);
            opened.map_err(|cause| SandboxError::Path { path: path.clone(), cause })?;
        }
        let files = file_rules(sandbox).ok().flatten().ok_or_else(|| {
            SandboxError::Unsupported("Landlock of Linux 6.2 or later must be enabled in the kernel".into())
        })?;
        let sockets = (!sandbox.network).then(no_sockets).transpose();
        let sockets = sockets.map_err(|error| SandboxError::Unsupported(error.to_string()))?;
        let enter = move || {
            drop_capabilities()?;
            // SAFETY: the call takes a descriptor, which this closure owns, and flags.
            if unsafe { libc::syscall(libc::SYS_landlock_restrict_self, files.as_raw_fd(), 0) } != 0 {
                return Err(io::Error::last_os_error());
            }
            sockets
                .as_ref()
                .map_or(Ok(()), |filter| seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error()))
        };
        // SAFETY: between fork and exec, `enter` only makes system calls; it neither allocates nor locks.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }

    /// Despite Landlock, root's capabilities would open Mews's environment under /proc. Those for files stay.
    fn drop_capabilities() -> io::Result<()> {
        use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs};
        let kept = capabilities(None)?.permitted
            & (CapabilitySet::CHOWN | CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER);
        set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        // Landlock needs this, and without it root would get its capabilities back at exec.
        Ok(set_no_new_privs(true)?)
    }

    fn file_rules(sandbox: &Sandbox) -> Result<Option<OwnedFd>, landlock::RulesetError> {
        let (read, all) = (AccessFs::from_read(ABI::V5), AccessFs::from_all(ABI::V5));
        let rules = Ruleset::default()
            // Before version 3, any file could still be truncated.
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(ABI::V3))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(all)?
            .scope(Scope::Signal | Scope::AbstractUnixSocket)?
            .create()?
            .add_rules(path_beneath_rules(SYSTEM_READ, read))?
            .add_rules(path_beneath_rules(SYSTEM_WRITE, all))?
            .add_rules(path_beneath_rules(&sandbox.read, read))?
            .add_rules(path_beneath_rules(&sandbox.write, all))?;
        Ok(rules.into())
    }

    /// Refuses `socket`, and io_uring, which opens sockets by itself. `socketpair` stays: runtimes use it as a pipe.
    fn no_sockets() -> Result<BpfProgram, seccompiler::BackendError> {
        /// The same calls under their numbers in the x32 ABI, which shares x86-64's architecture id.
        const X32: i64 = 0x4000_0000;
        let calls = [libc::SYS_socket, libc::SYS_io_uring_setup];
        let rules = calls.into_iter().flat_map(|call| [(call, Vec::new()), (call | X32, Vec::new())]).collect();
        let refuse = SeccompAction::Errno(libc::EACCES.cast_unsigned());
        SeccompFilter::new(rules, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
    }
}
