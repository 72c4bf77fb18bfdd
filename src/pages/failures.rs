//! What to do about a failed audit.

/// Words of the reasons that runners give, and the next step. The first row that fits decides.
const STEPS: [(&[&str], &str); 9] = [
    (&["payment"], "Nothing was charged. Ask for the audit again."),
    (
        &["runner", "the model"],
        "This is most likely a fault of the service, and not of the server. Ask again in a few minutes.",
    ),
    (
        &["behind a login"],
        "Public audits send no credentials. Grade it on your own machine, adding --login or --bearer-env to the command \
        below, or let it list its tools without a login.",
    ),
    (&["redirects to HTTPS"], "Submit the same address with https:// in front."),
    (
        &["no such package"],
        "Check the spelling and the version, and that it is published on npm for npm:, or on PyPI for pip:.",
    ),
    (
        &["package", "install", "no program", "depends on"],
        "Public audits give a package no network, key or argument. The command below shows what it printed. To get a \
        public grade, it must list its tools on stdio without those.",
    ),
    (
        &["does not speak MCP", "redirects", "every revision"],
        "Check that this is the MCP endpoint itself, which often ends in /mcp or /sse, and not its home page or repository.",
    ),
    (&["limits requests"], "An audit sends about 25 requests. Allow those, or ask again when the limit has passed."),
    (
        &["could not be reached", "did not answer", "not public", "closed the connection", "within"],
        "Check that the server is up, and can be reached from the public internet. Then ask again.",
    ),
];

pub fn next_step(reason: &str) -> &'static str {
    let row = STEPS.iter().find(|(signs, _)| signs.iter().any(|sign| reason.contains(sign)));
    row.map_or("The command below shows the fault in full. Once that is mended, ask again.", |(_, step)| step)
}
