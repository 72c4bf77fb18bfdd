use doorman_code::Language;

use crate::file_name;

const PROSE: &str = "md mdc mdx markdown txt rst cursorrules clinerules windsurfrules";
const DATA: &str = "json jsonc yaml yml toml html htm xml svg csv ini cfg";
const OTHER_CODE: &str = "rb pl php ps1 psm1 bat cmd vbs go rs c cc cpp cs java kt swift lua r jl fish nu applescript scpt \
    exe dll so dylib jar wasm pyc node bin zip tar gz tgz whl 7z";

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
        if let Some(line) = start.strip_prefix(b"#!").filter(|_| !is_one_of(PROSE)) {
            let line = String::from_utf8_lossy(line.split(|&byte| byte == b'\n').next().unwrap_or_default());
            let named = Language::named(ending).or_else(|| line.split([' ', '/', '\r']).find_map(Language::named));
            named.map_or(Self::OtherCode, Self::Code)
        } else if is_a_program || is_one_of(OTHER_CODE) {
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
