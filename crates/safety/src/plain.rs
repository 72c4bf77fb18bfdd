//! Libraries' error messages, in words that a user knows.

const WHOLE_NUMBERS: [&str; 10] = ["u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"];
const PHRASES: [(&str, &str); 14] = [
    ("invalid digit found in string", "it must be a whole number"),
    ("cannot parse integer from empty string", "it must be a whole number"),
    ("invalid float literal", "it must be a number"),
    ("number too large to fit in target type", "it is too large"),
    ("number would be zero for non-zero type", "it must be above 0"),
    ("EOF while parsing", "it ends in the middle of"),
    ("invalid type: map", "found keys and values"),
    ("invalid type: sequence", "found a list"),
    ("invalid type: ", "found "),
    ("expected a sequence", "expected a list"),
    ("expected sequence start", "expected a list"),
    ("expected mapping start", "expected keys and values"),
    ("expected f64", "expected a number"),
    ("invalid f64", "expected a number"),
];

/// For a message of ours, or of a library's, that is about to be shown.
pub fn in_plain_words(message: impl ToString) -> String {
    let mut text = PHRASES.iter().fold(message.to_string(), |text, (theirs, ours)| text.replace(theirs, ours));
    for kind in WHOLE_NUMBERS {
        for verb in ["expected", "invalid"] {
            text = text.replace(&format!("{verb} {kind}"), "expected a whole number");
        }
    }
    let text = replace_run(&text, "expected struct ", char::is_alphanumeric, "expected keys and values");
    replace_run(&text, " (os error ", |c| c.is_ascii_digit() || c == ')', "")
}

/// Replaces each `start`, together with the characters after it that belong to it.
fn replace_run(text: &str, start: &str, belongs: fn(char) -> bool, with: &str) -> String {
    let mut pieces = text.split(start);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |joined, piece| joined + with + piece.trim_start_matches(belongs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_errors_lose_their_rust_words() {
        #[derive(Debug, serde::Deserialize)]
        struct Entry {}
        let os = format!("a.json: {}; try again", std::io::Error::from_raw_os_error(2));
        assert!(!in_plain_words(&os).contains("os error") && in_plain_words(&os).ends_with("; try again"));
        assert_eq!(in_plain_words("x".parse::<u64>().unwrap_err()), "it must be a whole number");
        let number = serde_json::from_str::<u64>("[]").unwrap_err();
        assert_eq!(in_plain_words(number), "found a list, expected a whole number at line 1 column 0");
        let entry = serde_json::from_str::<Entry>("true").unwrap_err();
        assert_eq!(in_plain_words(entry), "found boolean `true`, expected keys and values at line 1 column 4");
    }
}
