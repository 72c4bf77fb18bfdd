//! Signs the one message that x402's `exact` scheme needs: an EIP-3009 transfer, hashed as EIP-712 says.

use doorman_api::x402::{Authorization, Network, Signed, hex_digits};
use k256::ecdsa::SigningKey;
use sha3::{Digest, Keccak256};

const DOMAIN: &str = "EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)";
const TRANSFER: &str = "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)";

type Word = [u8; 32];

pub struct Wallet(SigningKey);

pub struct Transfer<'a> {
    pub network: Network,
    /// The name and version in the token's EIP-712 domain.
    pub token: [&'a str; 2],
    pub to: &'a str,
    pub units: u64,
    /// In seconds since 1970.
    pub valid: std::ops::Range<u64>,
    pub nonce: Word,
}

impl Wallet {
    /// The key is in hexadecimal.
    pub fn new(key: &str) -> Option<Self> {
        let bytes: Word = hex::decode(key.trim().trim_start_matches("0x")).ok()?.try_into().ok()?;
        SigningKey::from_slice(&bytes).ok().map(Self)
    }

    /// `None` if `to` is not an address.
    pub fn sign(
        &self,
        Transfer { network, token: [name, version], to, units, valid, nonce }: Transfer<'_>,
    ) -> Option<Signed> {
        let from =
            format!("0x{}", hex::encode(&hash(&self.0.verifying_key().to_sec1_point(false).as_bytes()[1..])[12..]));
        let chain = number(network.id.strip_prefix("eip155:")?.parse().ok()?);
        let domain = hash([hash(DOMAIN), hash(name), hash(version), chain, address(network.usdc)?].concat());
        let fields = [
            hash(TRANSFER),
            address(&from)?,
            address(to)?,
            number(units),
            number(valid.start),
            number(valid.end),
            nonce,
        ];
        let (signature, recovery) =
            self.0.sign_prehash_recoverable(&hash([&b"\x19\x01"[..], &domain, &hash(fields.concat())].concat()));
        let [value, valid_after, valid_before] = [units, valid.start, valid.end].map(|number| number.to_string());
        Some(Signed {
            signature: format!("0x{}{:02x}", hex::encode(signature.to_bytes()), 27 + recovery.to_byte()),
            authorization: Authorization {
                from,
                to: to.into(),
                value,
                valid_after,
                valid_before,
                nonce: format!("0x{}", hex::encode(nonce)),
            },
        })
    }
}

fn hash(bytes: impl AsRef<[u8]>) -> Word {
    Keccak256::digest(bytes).into()
}

fn number(value: u64) -> Word {
    padded(&value.to_be_bytes())
}

fn address(text: &str) -> Option<Word> {
    hex::decode(hex_digits(text)?).ok().filter(|bytes| bytes.len() == 20).map(|bytes| padded(&bytes))
}

fn padded(bytes: &[u8]) -> Word {
    let mut word = [0; 32];
    word[32 - bytes.len()..].copy_from_slice(bytes);
    word
}
