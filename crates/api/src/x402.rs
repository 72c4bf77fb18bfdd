//! The objects of x402 version 2, for its `exact` scheme on EVM chains.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub const VERSION: u8 = 2;

/// A chain, and the USDC contract on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network {
    pub id: &'static str,
    pub alias: &'static str,
    pub usdc: &'static str,
    /// The name in the token's EIP-712 domain, which differs between chains.
    pub domain_name: &'static str,
}

pub const BASE: Network = Network {
    id: "eip155:8453",
    alias: "base",
    usdc: "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
    domain_name: "USD Coin",
};
const BASE_SEPOLIA: Network = Network {
    id: "eip155:84532",
    alias: "base-sepolia",
    usdc: "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
    domain_name: "USDC",
};

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |network: &Self| [network.id, network.alias].iter().any(|name| name.eq_ignore_ascii_case(text));
        [BASE, BASE_SEPOLIA].into_iter().find(is_named).ok_or("the network must be `base` or `base-sepolia`")
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PaymentRequired {
    pub x402_version: u8,
    #[serde(default)]
    pub error: String,
    pub resource: Resource,
    pub accepts: Vec<Requirements>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub url: String,
    pub description: String,
    pub mime_type: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Requirements {
    pub scheme: String,
    pub network: String,
    /// In the asset's smallest units.
    pub amount: String,
    pub asset: String,
    pub pay_to: String,
    pub max_timeout_seconds: u32,
    pub extra: serde_json::Value,
}

/// The part of a client's payment that it signed. Its copy of the requirements is never read.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PaymentPayload {
    pub x402_version: u8,
    pub payload: Signed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Signed {
    pub signature: String,
    pub authorization: Authorization,
}

/// An EIP-3009 transfer. The numbers are decimal, and the rest hexadecimal.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Authorization {
    pub from: String,
    pub to: String,
    pub value: String,
    pub valid_after: String,
    pub valid_before: String,
    pub nonce: String,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub is_valid: bool,
    pub invalid_reason: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settlement {
    pub success: bool,
    /// Empty when nothing was sent to the chain.
    #[serde(default)]
    pub transaction: String,
    #[serde(default)]
    pub network: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_reason: Option<String>,
}

/// The digits of `0x` followed by whole bytes in hexadecimal.
pub fn hex_digits(text: &str) -> Option<&str> {
    text.strip_prefix("0x")
        .filter(|digits| digits.len() % 2 == 0 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
