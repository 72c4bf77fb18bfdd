use doorman_code::Language;

use crate::{file_name, folder_of};

const PROSE: &str = "md mdc mdx markdown txt rst cursorrules clinerules windsurfrules";
const DATA: &str = "json jsonc yaml yml toml html htm xml svg csv ini cfg";
const OTHER_CODE: &str = "rb pl php ps1 psm1 bat cmd vbs go rs c cc cpp cs java kt swift lua r jl fish nu applescript scpt \
    exe dll so dylib jar wasm pyc node bin zip tar gz tgz xz bz2 zst whl 7z pyz ipynb mk inc";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Prose,
    Code(Language),
    /// Settings, templates and tables.
    Data,
    /// Code in another language, a program, or an archive that may hold one.
    OtherCode,
    /// Images and the like, and whatever may be the user's own, such as `.env`.
    Other,
}

impl Format {
    /// The start of the content decides where the name does not.
    pub fn of(name: &str, start: &[u8]) -> Self {
        let ending = file_name(name).rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_one_of = |endings: &str| endings.split(' ').any(|known| known.eq_ignore_ascii_case(ending));
        let is_a_program = [&b"\x7fELF"[..], b"MZ\x90", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"]
            .iter()
            .any(|magic| start.starts_with(magic));
        let file = file_name(name).to_lowercase();
        let is_among_scripts =
            ending.is_empty() && ["scripts/", "bin/", "hooks/"].iter().any(|folder| folder_of(name).ends_with(folder));
        if file.starts_with(".env") {
            Self::Other
        } else if let Some(line) = start.strip_prefix(b"#!").filter(|_| !is_one_of(PROSE)) {
            let line = String::from_utf8_lossy(line.split(|&byte| byte == b'\n').next().unwrap_or_default());
            let named = line.split([' ', '/', '\r']).find_map(Language::named);
            // Node may be given TypeScript, and a launcher such as `uv` names no language.
            let named =
                Language::named(ending).filter(|_| named.is_none_or(|named| named == Language::JavaScript)).or(named);
            named.map_or(Self::OtherCode, Self::Code)
        } else if is_a_program
            || is_one_of(OTHER_CODE)
            || is_among_scripts
            || ["makefile", "justfile"].contains(&file.as_str())
        {
            Self::OtherCode
        } else if let Some(language) = Language::named(ending) {
            Self::Code(language)
        } else if is_one_of(PROSE) {
            Self::Prose
        } else if is_one_of(DATA) {
            Self::Data
        } else {
            Self::Other
        }
    }
}
