// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// As much of EIP-3009 as x402 uses. Its code is placed without a constructor, so it has only constants.
contract Token {
    string public constant name = "USDC";
    string public constant version = "2";
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(bytes32 => bool)) public authorizationState;

    event Transfer(address indexed from, address indexed to, uint256 value);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event AuthorizationCanceled(address indexed authorizer, bytes32 indexed nonce);

    function setBalance(address holder, uint256 value) external {
        balanceOf[holder] = value;
    }

    /// The real token wants the authorizer's signature for this.
    function cancel(address authorizer, bytes32 nonce) external {
        authorizationState[authorizer][nonce] = true;
        emit AuthorizationCanceled(authorizer, nonce);
    }

    function transferWithAuthorization(
        address from, address to, uint256 value, uint256 validAfter, uint256 validBefore, bytes32 nonce,
        uint8 v, bytes32 r, bytes32 s
    ) external {
        require(validAfter < block.timestamp && block.timestamp < validBefore, "authorization is expired");
        require(!authorizationState[from][nonce], "authorization is used");
        bytes32 signed = digest(abi.encode(from, to, value, validAfter, validBefore, nonce));
        require(from != address(0) && ecrecover(signed, v, r, s) == from, "invalid signature");
        require(balanceOf[from] >= value, "transfer amount exceeds balance");
        authorizationState[from][nonce] = true;
        balanceOf[from] -= value;
        balanceOf[to] += value;
        emit AuthorizationUsed(from, nonce);
        emit Transfer(from, to, value);
    }

    function digest(bytes memory fields) private view returns (bytes32) {
        bytes32 domain = keccak256(abi.encode(
            keccak256("EIP712Domain(string name,string version,uint256 chainId,address verifyingContract)"),
            keccak256(bytes(name)), keccak256(bytes(version)), block.chainid, address(this)
        ));
        bytes32 kind = keccak256(
            "TransferWithAuthorization(address from,address to,uint256 value,uint256 validAfter,uint256 validBefore,bytes32 nonce)"
        );
        return keccak256(abi.encodePacked(hex"1901", domain, keccak256(abi.encodePacked(kind, fields))));
    }
}

/// The one function of Multicall3 with which the facilitator explains a failure.
contract Multicall {
    struct Call { address target; bytes data; }
    struct Outcome { bool success; bytes data; }

    function tryAggregate(bool, Call[] calldata calls) external returns (Outcome[] memory outcomes) {
        outcomes = new Outcome[](calls.length);
        for (uint256 i; i < calls.length; i++) {
            (outcomes[i].success, outcomes[i].data) = calls[i].target.call(calls[i].data);
        }
    }
}
