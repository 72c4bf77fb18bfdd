//! Folds the many ways of writing a letter into one.

use unicode_normalization::char::{decompose_compatible, is_combining_mark};

use crate::words::is_cjk;

/// Unicode gives small capitals no decomposition.
const SMALL_CAPITALS: &str = "ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘǫʀꜱᴛᴜᴠᴡxʏᴢ";
const LATIN_TWINS: [(char, char); 7] =
    [('a', 'а'), ('c', 'с'), ('e', 'е'), ('o', 'о'), ('p', 'р'), ('x', 'х'), ('y', 'у')];

/// Emits the letter in lower case, without accents or styling.
pub fn letter(c: char, mut emit: impl FnMut(char)) {
    if c.is_ascii() || is_cjk(c) {
        return emit(c.to_ascii_lowercase());
    }
    if let Some(latin) = small_capital(c) {
        return emit(latin);
    }
    decompose_compatible(c, |part| {
        if part.is_alphanumeric() && !is_combining_mark(part) {
            part.to_lowercase().for_each(&mut emit);
        }
    });
}

/// Letters that prose is not written in: full-width, circled, mathematical and small capital forms.
pub fn is_styled(c: char) -> bool {
    matches!(c, '\u{24b6}'..='\u{24e9}' | '\u{ff21}'..='\u{ff5a}' | '\u{1d400}'..='\u{1d7ff}' | '\u{1f130}'..='\u{1f189}')
        || small_capital(c).is_some()
}

/// Rewrites a folded word that mixes alphabets in the one that it imitates. False if it needs no rewriting.
pub fn lookalikes(original: &str, word: &mut Vec<char>, start: usize) -> bool {
    let letters = &word[start..];
    if !letters.iter().any(char::is_ascii_alphabetic) || letters.iter().all(|&c| c < '\u{250}') {
        return false;
    }
    let mut latin = Vec::new();
    for c in original.chars().filter(|c| c.is_alphanumeric()) {
        letter(latin_twin(c).unwrap_or(c), |folded| latin.push(folded));
    }
    if latin.iter().all(char::is_ascii) {
        word.truncate(start);
        word.extend(latin);
    } else {
        for c in &mut word[start..] {
            *c = LATIN_TWINS.iter().find(|(latin, _)| latin == c).map_or(*c, |&(_, cyrillic)| cyrillic);
        }
    }
    true
}

fn small_capital(c: char) -> Option<char> {
    let is_near = matches!(c, '\u{1eb}'..='\u{2a0}' | '\u{1d00}'..='\u{1d22}' | '\u{a730}' | '\u{a731}');
    is_near
        .then(|| SMALL_CAPITALS.chars().zip('a'..='z').find(|&(small, _)| small == c))
        .flatten()
        .map(|(_, latin)| latin)
}

fn latin_twin(c: char) -> Option<char> {
    if c.is_ascii() {
        return None;
    }
    let twin = unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).next()?;
    // Unicode's table folds a capital I into a small L.
    Some(if twin == 'l' && c.is_uppercase() { 'I' } else { twin })
}
