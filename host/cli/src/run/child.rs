//! Runs the command as if it had been started directly: same terminal, same signals, same exit status.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicI32, Ordering};

use anyhow::{Context, Result};
use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, c_void, siginfo_t};

/// Zero while there is no child.
static CHILD: AtomicI32 = AtomicI32::new(0);

pub async fn supervise(command: Command) -> Result<ExitCode> {
    let mut command = tokio::process::Command::from(command);
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Signal, set_parent_process_death_signal};
        // Not KILL: the CLIs' launchers pass TERM on to the real program, which KILL would leave running.
        // SAFETY: between fork and exec, this only makes a system call.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
    }
    let mut child =
        command.spawn().with_context(|| format!("cannot start {}", command.as_std().get_program().display()))?;
    CHILD.store(child.id().unwrap_or_default().cast_signed(), Ordering::Relaxed);
    pass_signals_on();
    let status = child.wait().await;
    CHILD.store(0, Ordering::Relaxed);
    let status = status?;
    // A shell reports death by a signal in the same way.
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
}

fn pass_signals_on() {
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2] {
        // SAFETY: all zeros is a valid action, and the handler calls nothing but `kill`, which a handler may.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = pass_on as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn pass_on(signal: c_int, info: &siginfo_t, _: *mut c_void) {
    // The terminal has sent its Ctrl-C to the child as well, and a second one makes most CLIs quit.
    // SAFETY: the field is set for these signals, to zero when no process sent them.
    let from_keyboard = matches!(signal, SIGINT | SIGQUIT) && unsafe { info.si_pid() } == 0;
    let child = CHILD.load(Ordering::Relaxed);
    if child > 0 && !from_keyboard {
        // SAFETY: the call takes only numbers.
        unsafe { libc::kill(child, signal) };
    }
}
