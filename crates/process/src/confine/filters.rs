//! The seccomp filters. Each gives one answer, and the kernel takes the strictest of those that are loaded.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};
use syscalls::Sysno;

/// A name that this processor lacks is skipped. A call that is not here fails as if the kernel lacked it, so programs
/// fall back: from `clone3`, whose flags a filter cannot read, and from io_uring, which would get round the rest.
const ORDINARY: &str = "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 open openat openat2 creat \
    close close_range lseek dup dup2 dup3 pipe pipe2 fcntl ioctl flock fsync fdatasync sync_file_range fadvise64 readahead \
    truncate ftruncate sendfile splice copy_file_range stat fstat lstat newfstatat fstatat statx statfs fstatfs access \
    faccessat faccessat2 getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link linkat \
    unlink unlinkat symlink symlinkat readlink readlinkat mknod mknodat umask inotify_init inotify_init1 inotify_rm_watch \
    mmap munmap mremap mprotect madvise msync mincore brk mlock munlock membarrier pkey_alloc pkey_free pkey_mprotect \
    poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 \
    signalfd signalfd4 timerfd_create timerfd_settime timerfd_gettime futex futex_waitv set_robust_list set_tid_address \
    rseq nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times alarm pause getitimer setitimer \
    timer_create timer_settime timer_gettime timer_getoverrun timer_delete rt_sigaction rt_sigprocmask rt_sigreturn \
    rt_sigsuspend rt_sigpending rt_sigtimedwait sigaltstack restart_syscall kill tkill tgkill pidfd_open fork vfork execve \
    execveat exit exit_group wait4 waitid getpid getppid gettid getpgrp getpgid getsid setsid setpgid getuid geteuid \
    getgid getegid getgroups getresuid getresgid setuid setgid setreuid setregid setresuid setresgid capget getrlimit \
    setrlimit prlimit64 getrusage getpriority sched_yield sched_getaffinity sched_getparam sched_getscheduler \
    sched_get_priority_min sched_get_priority_max getcpu uname sysinfo getrandom prctl arch_prctl socket socketpair bind \
    listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt sendto recvfrom sendmsg recvmsg \
    sendmmsg recvmmsg";
/// Landlock does not check these, so under it they report success and do nothing.
const BEYOND_LANDLOCK: &str = "chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes utimensat \
    futimesat inotify_add_watch sched_setaffinity setpriority getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr \
    setxattr lsetxattr fsetxattr";
/// Under Landlock nothing leaves the process group either, so that one signal ends it all.
const LEAVING: &str = "setsid setpgid";
const SIGNALS: &str = "kill tkill tgkill";
/// The requests that ask about a pipe or a terminal, or set a flag on a descriptor. Others can change a file's attributes.
const PLAIN_REQUESTS: [libc::Ioctl; 7] =
    [libc::TCGETS, libc::TCGETS2, libc::TIOCGWINSZ, libc::FIONREAD, libc::FIONBIO, libc::FIOCLEX, libc::FIONCLEX];
const F_SETOWN_EX: u64 = 15;

type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// For every sandbox: no new namespace, mount, key ring, tracing or memory that no process is charged for.
pub fn ordinary_calls() -> anyhow::Result<BpfProgram> {
    let namespaces = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWNET | libc::CLONE_NEWPID;
    let mut rules = named(&format!("{ORDINARY} {BEYOND_LANDLOCK}"));
    rules.insert(libc::SYS_clone, vec![rule(&[(0, SeccompCmpOp::MaskedEq(namespaces as u64), 0)])?]);
    compile(rules, failing(libc::ENOSYS), SeccompAction::Allow)
}

/// `has_signal_scope` says that Landlock itself keeps signals inside.
pub fn beside_landlock(has_signal_scope: bool) -> anyhow::Result<[BpfProgram; 3]> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let mut refused = named(if has_signal_scope { "" } else { SIGNALS });
    refused.extend([
        (libc::SYS_socket, Vec::new()),
        // A datagram socket can be pointed at any address afterwards. The mask finds raw ones too, which become the same.
        (libc::SYS_socketpair, vec![rule(&[(1, MaskedEq(2), libc::SOCK_DGRAM as u64)])?]),
        (libc::SYS_prlimit64, vec![rule(&[(0, Ne, 0)])?]),
        // The owner of a descriptor is sent signals.
        (libc::SYS_fcntl, vec![rule(&[(1, Eq, libc::F_SETOWN as u64)])?, rule(&[(1, Eq, F_SETOWN_EX)])?]),
        (libc::SYS_ioctl, vec![rule(&PLAIN_REQUESTS.map(|request| (1, Ne, u64::from(request as u32))))?]),
    ]);
    Ok([
        compile(named(&format!("{BEYOND_LANDLOCK} {LEAVING}")), SeccompAction::Allow, failing(0))?,
        compile(refused, SeccompAction::Allow, failing(libc::EACCES))?,
        // Last, since it forbids loading another.
        ordinary_calls()?,
    ])
}

/// Threads are still allowed.
pub fn no_new_process() -> anyhow::Result<BpfProgram> {
    let mut refused = named("fork vfork clone3");
    refused.insert(libc::SYS_clone, vec![rule(&[(0, SeccompCmpOp::MaskedEq(libc::CLONE_THREAD as u64), 0)])?]);
    compile(refused, SeccompAction::Allow, failing(libc::ENOSYS))
}

/// The layout of `struct sock_filter`, which is what bubblewrap reads.
pub fn to_bytes(program: &BpfProgram) -> Vec<u8> {
    let steps =
        program.iter().map(|step| [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat());
    steps.flatten().collect()
}

fn named(names: &str) -> Rules {
    let calls = names.split_whitespace().filter_map(|name| name.parse::<Sysno>().ok());
    calls.map(|call| (call.id().into(), Vec::new())).collect()
}

/// Each condition is an argument's position, a comparison and a value. All must hold.
fn rule(conditions: &[(u8, SeccompCmpOp, u64)]) -> anyhow::Result<SeccompRule> {
    let condition = |(at, test, value): &(u8, SeccompCmpOp, u64)| {
        SeccompCondition::new(*at, SeccompCmpArgLen::Dword, test.clone(), *value)
    };
    Ok(SeccompRule::new(conditions.iter().map(condition).collect::<Result<_, _>>()?)?)
}

fn failing(error: i32) -> SeccompAction {
    SeccompAction::Errno(error.cast_unsigned())
}

fn compile(rules: Rules, otherwise: SeccompAction, matched: SeccompAction) -> anyhow::Result<BpfProgram> {
    Ok(SeccompFilter::new(rules, otherwise, matched, std::env::consts::ARCH.try_into()?)?.try_into()?)
}
