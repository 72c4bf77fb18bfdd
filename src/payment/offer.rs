//! A client's payment, as it arrives.

use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_api::{
    ErrorCode,
    x402::{self, PaymentPayload, Signed, hex_digits},
};
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::error::{ApiError, Result};

/// A smart wallet's signature, with its deployment code, takes a few kilobytes.
const MAX_BYTES: usize = 32 * 1024;

/// Not yet read, since it may turn out that nothing is to be paid.
pub struct Offer {
    json: Option<Vec<u8>>,
    /// What the payment was sent with. It buys that request and no other.
    pub request_sha256: String,
}

impl Offer {
    pub fn from_header(value: &[u8], request: &impl Serialize) -> Self {
        Self { json: BASE64_STANDARD.decode(value).ok(), request_sha256: sha256_of(request) }
    }

    pub fn from_json(value: &serde_json::Value, request: &impl Serialize) -> Self {
        Self { json: Some(value.to_string().into()), request_sha256: sha256_of(request) }
    }

    /// Checks only the form. The facilitator checks the signature.
    pub fn signed(&self) -> Result<Signed> {
        let invalid =
            |problem: &str| ApiError::new(ErrorCode::InvalidPayment, format!("the payment is malformed: {problem}"));
        let json = self.json.as_ref().ok_or_else(|| invalid("it is not standard, padded base64"))?;
        if json.len() > MAX_BYTES {
            return Err(invalid("it is over 32 KiB"));
        }
        let PaymentPayload { x402_version, payload } =
            serde_json::from_slice(json).map_err(|error| invalid(&error.to_string()))?;
        let transfer = &payload.authorization;
        let has_bytes = |text: &str, count: usize| hex_digits(text).is_some_and(|digits| digits.len() == count * 2);
        let is_number =
            |text: &&String| (1..=78).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
        for (is_right, problem) in [
            (x402_version == x402::VERSION, "only x402 version 2 is spoken"),
            (has_bytes(&transfer.from, 20) && has_bytes(&transfer.to, 20), "`from` and `to` must be addresses"),
            (has_bytes(&transfer.nonce, 32), "`nonce` must be 32 bytes in hexadecimal"),
            (hex_digits(&payload.signature).is_some(), "`signature` must be hexadecimal"),
            (
                [&transfer.value, &transfer.valid_after, &transfer.valid_before].iter().all(is_number),
                "the value and times must be decimal strings",
            ),
        ] {
            is_right.then_some(()).ok_or_else(|| invalid(problem))?;
        }
        Ok(payload)
    }
}

pub fn sha256_of(value: &impl Serialize) -> String {
    hex::encode(Sha256::digest(serde_json::json!(value).to_string()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_damaged_payment_is_refused_or_still_well_formed() {
        let hex = |bytes: usize| format!("0x{}", "aB".repeat(bytes));
        let transfer = json!({"from": hex(20), "to": hex(20), "value": "10000", "validAfter": "0", "validBefore": "9", "nonce": hex(32)});
        let whole = json!({"x402Version": 2, "payload": {"signature": hex(65), "authorization": transfer}}).to_string();
        let read = |bytes: &[u8]| Offer::from_header(BASE64_STANDARD.encode(bytes).as_bytes(), &()).signed();
        assert!(read(whole.as_bytes()).is_ok());
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..5_000 {
            let (mut bytes, at) = (whole.clone().into_bytes(), rng.usize(..whole.len()));
            bytes
                .splice(at..(at + rng.usize(..3)).min(whole.len()), std::iter::repeat_with(|| rng.u8(..)).take(at % 3));
            if let Ok(Signed { authorization, .. }) = read(&bytes) {
                // One nonce must have one spelling but for case, or a replay could pass for a new payment.
                assert!(hex::decode(&authorization.nonce[2..]).unwrap().len() == 32);
                assert!(authorization.from.len() == 42);
                authorization.value.parse::<u128>().unwrap();
            }
        }
    }
}
