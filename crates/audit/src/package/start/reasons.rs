//! Why a package did not start, in words that quote nothing of it and so can be published.

use doorman_process::Excess;

/// Signs in what it said, in small letters, and the reason. The first row that fits decides.
const REASONS: [(&str, &str); 8] = [
    (
        "requires node|require node|unsupported node|unsupported_node",
        "it needs another version of Node.js than the one that is here",
    ),
    (
        "eai_again|enotfound|enetunreach|econnrefused|fetch failed|name resolution|name or service not known|\
        connection refused|network is unreachable|could not resolve|connection attempts failed|failed to download|failed to connect",
        "it needs a network or a service to start, and the sandbox has neither; `doorman report -- COMMAND` runs it with your own rights",
    ),
    (
        "cannot find module|cannot find package|modulenotfounderror|importerror|syntaxerror|typeerror|attributeerror|nameerror|\
        err_require_esm|err_package_|err_unknown_|err_unsupported_|unexpected keyword",
        "its code does not load: a module is missing or does not fit; another version may work, and --bin names another of its programs",
    ),
    (
        "listen eacces|listen eperm|uv_interface_addresses",
        "it opens a socket, which Landlock forbids; --sandbox bubblewrap gives it a network of its own",
    ),
    (
        "listening on|running on http|running at http|uvicorn|listening at|running on port",
        "it serves HTTP and not stdio; the arguments that make it use stdio go after --",
    ),
    (
        "env: |enoent|not found|not installed|no such file|filenotfounderror",
        "it needs a program or a file that the sandbox does not have; arguments go after --, and --env sets a variable",
    ),
    (
        "required|missing|invalid|must |not set|environment variable|credential|api key|token|config",
        "it needs a setting that could not be guessed; --env NAME=VALUE sets a variable, and arguments go after --",
    ),
    (
        "usage:|commands:",
        "it printed its help and no way to serve on stdio was found; its arguments go after --, and --bin names another of its programs",
    ),
];

/// `fault` is how the handshake ended.
pub fn reason_for(said: &str, fault: &str) -> String {
    if let Some(excess) = Excess::named_in(said) {
        return format!("the package did not start: {excess}");
    }
    let lower = said.to_ascii_lowercase();
    // `enotfound` is also in the middle of `ModuleNotFoundError`.
    let starts_a_word = |sign| lower.match_indices(sign).any(|(at, _)| !lower[..at].ends_with(char::is_alphabetic));
    match REASONS.iter().find(|(signs, _)| signs.split('|').any(starts_a_word)) {
        Some((_, reason)) => format!("the package did not start: {reason}"),
        None if fault.contains(" within ") => {
            format!("the package did not start: {fault}; --timeout gives it longer, and arguments go after --")
        }
        None => format!(
            "the package did not start: {fault}; --env sets a variable, arguments go after --, and --bin names another of its programs"
        ),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sign_counts_only_at_the_start_of_a_word() {
        for (said, reason) in [
            ("ModuleNotFoundError: No module named 'books'", "its code does not load"),
            ("FileNotFoundError: books.db", "needs a program or a file"),
            ("Error: getaddrinfo ENOTFOUND books.example", "needs a network"),
            ("Books requires Node.js 26 or newer.", "another version of Node.js"),
        ] {
            assert!(super::reason_for(said, "it exited").contains(reason), "{said}");
        }
    }
}
