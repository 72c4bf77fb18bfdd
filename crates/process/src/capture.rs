//! Keeps the two ends of a stream of any length, and a hash of all of it.

use std::collections::VecDeque;

use sha2::{Digest, Sha256};

const KEPT_AT_EACH_END: usize = 10 * 1024;

#[derive(Default)]
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    hash: Sha256,
    pub bytes: u64,
}

impl Capture {
    pub fn push(&mut self, chunk: &[u8]) {
        self.hash.update(chunk);
        self.bytes += chunk.len() as u64;
        let (head, rest) = chunk.split_at(chunk.len().min(KEPT_AT_EACH_END - self.head.len()));
        self.head.extend(head);
        self.tail.extend(&rest[rest.len().saturating_sub(KEPT_AT_EACH_END)..]);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_AT_EACH_END));
    }

    pub fn sha256(&self) -> String {
        hex::encode(self.hash.clone().finalize())
    }

    pub fn into_text(mut self) -> String {
        let tail = &*self.tail.make_contiguous();
        if self.bytes == (self.head.len() + tail.len()) as u64 {
            return String::from_utf8_lossy(&[&self.head, tail].concat()).into_owned();
        }
        // Neither cut may fall inside a character.
        let torn_end = self.head.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let torn_start = tail.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count();
        let (head, tail) = (&self.head[..self.head.len() - torn_end], &tail[torn_start..]);
        let omitted = self.bytes - (head.len() + tail.len()) as u64;
        let [head, tail] = [head, tail].map(String::from_utf8_lossy);
        format!("{head}\n[... {omitted} bytes omitted ...]\n{tail}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_and_the_count_add_up_however_the_stream_is_cut() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..100 {
            let text: String = (0..rng.usize(..20_000)).map(|_| ['a', '\n', 'é', '漢'][rng.usize(..4)]).collect();
            let mut capture = Capture::default();
            text.as_bytes().chunks(rng.usize(1..30_000)).for_each(|chunk| capture.push(chunk));
            assert_eq!(capture.sha256(), hex::encode(Sha256::digest(&text)));
            let shown = capture.into_text();
            let Some((head, rest)) = shown.split_once("\n[... ") else {
                assert!(shown == text);
                assert!(text.len() <= 2 * KEPT_AT_EACH_END);
                continue;
            };
            let (omitted, tail) = rest.split_once(" bytes omitted ...]\n").unwrap();
            assert!(text.starts_with(head));
            assert!(text.ends_with(tail));
            assert_eq!(head.len() + omitted.parse::<usize>().unwrap() + tail.len(), text.len());
        }
    }
}
