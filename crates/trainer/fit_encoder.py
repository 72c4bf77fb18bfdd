"""Fine-tunes the scanner's encoder on the passages that the trainer wrote, and saves it as `crates/encoder` reads it.

Usage: fit_encoder.py PASSAGES FOLDER, where FOLDER is the encoder crate's.
"""

import json
import random
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor, nn
from torch.nn import functional

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYERS, FROZEN_LAYERS = 8, 1
WIDTH, HEADS, KINDS, POSITIONS = 384, 12, 6, 256
ATTENTION_SCALE = (WIDTH / HEADS) ** -0.5
PIECES, PIECE_BYTES = 32_000, 30
START, SEPARATOR, UNKNOWN = 0, 1, 2
LONGEST_CONTEXT, LONGEST_FITTED = 16, 96
BATCH, RATE, RATE_DECAY_PER_LAYER = 48, 2.2e-4, 0.88
# The share of words that each step hides, so that no verdict rests on one of them.
WORD_DROPOUT = 0.03
# No label is certain, and without this the scores of plain cases grow until they drown the linear stage's.
SMOOTHING = 0.002
LOWER_CASE_SCRIPTS = re.compile("[▁!-@\\[-~ß-ÿœа-яё、-ヿ一-鿿가-힣]+")


@dataclass
class Sample:
    tokens: list[int]
    first_word: int
    kind: int | None


def tokenizer_of(pieces: list[tuple[str, float]]) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram(pieces, UNKNOWN))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


def choose_pieces(texts: list[str]) -> list[tuple[str, float, int]]:
    """The pieces that these texts use most, then the commonest others, each with its score and its row in the base."""
    known = json.loads(Path(hf_hub_download(BASE, "tokenizer.json")).read_text())["model"]["vocab"]
    specials = [(known[row][0], 0.0, row) for row in (0, 2, 3)]
    usable = [
        (piece, round(score, 3), row)
        for row, (piece, score) in enumerate(known)
        if row > 3 and score < 0 and len(piece.encode()) < PIECE_BYTES and LOWER_CASE_SCRIPTS.fullmatch(piece)
    ]
    whole = tokenizer_of([piece[:2] for piece in specials + usable])
    uses = Counter(token for spelt in whole.encode_batch(texts) for token in spelt.tokens)
    usable.sort(key=lambda piece: (-min(uses[piece[0]], 3), -piece[1] - 2 * (len(piece[0]) == 1)))
    return specials + sorted(usable[:PIECES], key=lambda piece: piece[0].encode())


def quantise(rows: Tensor, most: float) -> tuple[Tensor, Tensor]:
    """Levels from -most to most, and the step of each row that loses least."""
    peak = rows.abs().amax(1, keepdim=True).clamp(min=1e-8)
    best, least = peak / most, torch.full_like(peak, torch.inf)

    def levels(step: Tensor) -> Tensor:
        return (rows / step + most).round().clamp(0, 2 * most) - most

    for share in (1.0, 0.9, 0.8, 0.7, 0.6):
        step = peak * share / most
        loss = (levels(step) * step - rows).square().sum(1, keepdim=True)
        best, least = torch.where(loss < least, step, best), torch.minimum(loss, least)
    return levels(best), best


def linear_of(weight: Tensor, bias: Tensor) -> nn.Linear:
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias})
    return linear


def norm_of(base: dict[str, Tensor], name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(WIDTH, eps=1e-12)
    norm.load_state_dict({part: base[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias")})
    return norm


class Layer(nn.Module):
    def __init__(self, base: dict[str, Tensor], name: str) -> None:
        super().__init__()

        def joined(*parts: str) -> nn.Linear:
            return linear_of(*(torch.cat([base[f"{name}.{part}.{of}"] for part in parts]) for of in ("weight", "bias")))

        self.attention = joined("attention.self.query", "attention.self.key", "attention.self.value")
        self.mix, self.mix_norm = joined("attention.output.dense"), norm_of(base, f"{name}.attention.output")
        self.expand, self.contract = joined("intermediate.dense"), joined("output.dense")
        self.norm = norm_of(base, f"{name}.output")

    def forward(self, states: Tensor, is_token: Tensor) -> Tensor:
        query, key, value = self.attention(states).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        # PyTorch's fused attention is several times slower on a processor, for passages as short as these.
        scores = (query @ key.mT).float() * ATTENTION_SCALE
        seen = scores.masked_fill(~is_token[:, None, None, :], -1e4).softmax(-1) @ value
        states = self.mix_norm(states + self.mix(seen.transpose(1, 2).flatten(2)))
        change = self.contract(functional.gelu(self.expand(states)))
        output: Tensor = self.norm(states + change)
        return output


class Encoder(nn.Module):
    def __init__(self, rows: list[int]) -> None:
        super().__init__()
        base = load_file(hf_hub_download(BASE, "model.safetensors"))
        # The embeddings stay as they are, so they are rounded first and the layers learn to live with that.
        self.levels, self.steps = quantise(base["embeddings.word_embeddings.weight"][rows], 7.5)
        first_type = base["embeddings.token_type_embeddings.weight"][0]
        self.positions = base["embeddings.position_embeddings.weight"][:POSITIONS] + first_type
        self.norm = norm_of(base, "embeddings").requires_grad_(False)
        self.layers = nn.ModuleList(Layer(base, f"encoder.layer.{number}") for number in range(LAYERS))
        self.layers[:FROZEN_LAYERS].requires_grad_(False)
        self.head = nn.Linear(WIDTH, 1 + KINDS)

    def forward(self, batch: list[Sample]) -> Tensor:
        tokens = nn.utils.rnn.pad_sequence([torch.tensor(sample.tokens) for sample in batch], True, -1)
        # The matrix library prepares itself anew for each shape.
        tokens = functional.pad(tokens, (0, -tokens.shape[1] % 4), value=-1)
        is_token = tokens >= 0
        is_word = is_token & (torch.arange(tokens.shape[1]) >= torch.tensor([[sample.first_word] for sample in batch]))
        if self.training:
            tokens = tokens.masked_fill((torch.rand(tokens.shape) < WORD_DROPOUT) & (tokens > UNKNOWN), UNKNOWN)
        states = self.norm(self.levels[tokens] * self.steps[tokens] + self.positions[: tokens.shape[1]])
        with torch.autocast("cpu", torch.bfloat16, enabled=self.training):
            for layer in self.layers:
                states = layer(states, is_token)
        outputs: Tensor = self.head((states * is_word[..., None]).sum(1) / is_word.sum(1, keepdim=True))
        return outputs


def fit(encoder: Encoder, samples: list[Sample]) -> None:
    """One pass, in the trainer's order but for sorting neighbours by length, which saves padding."""
    batches: list[list[Sample]] = []
    for start in range(0, len(samples), BATCH * 40):
        near = sorted(samples[start : start + BATCH * 40], key=lambda sample: len(sample.tokens))
        cut = [near[at : at + BATCH] for at in range(0, len(near), BATCH)]
        batches += random.sample(cut, len(cut))
    parts = [encoder.head, *reversed(list(encoder.layers))][: 1 + LAYERS - FROZEN_LAYERS]
    groups = [{"params": part.parameters(), "lr": RATE * RATE_DECAY_PER_LAYER**at} for at, part in enumerate(parts)]
    optimiser = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min(step / 80, 1 - step / len(batches)))
    total = 0.0
    for step, batch in enumerate(batches, 1):
        outputs = encoder(batch)
        kinds = torch.tensor([-1 if sample.kind is None else sample.kind for sample in batch])
        loss = functional.binary_cross_entropy_with_logits(
            outputs[:, 0], (kinds >= 0) * (1 - 2 * SMOOTHING) + SMOOTHING
        )
        total += loss.item()
        loss += 0.5 * functional.cross_entropy(outputs[:, 1:], kinds, ignore_index=-1, reduction="sum") / BATCH
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(encoder.parameters(), 1.0, foreach=True)
        optimiser.step()
        schedule.step()
        if step % 100 == 0:
            print(f"step {step} of {len(batches)}: loss {total / 100:.3f}", file=sys.stderr)
            total = 0.0


def tensors_of(encoder: Encoder, pieces: list[tuple[str, float, int]]) -> dict[str, Tensor]:
    table = [
        text.encode().ljust(PIECE_BYTES, b"\0") + round(-score * 1000).to_bytes(2, "little")
        for text, score, _ in pieces[3:]
    ]
    low, high = (encoder.levels + 7.5).to(torch.uint8).chunk(2, 1)
    tensors = {
        "pieces": torch.frombuffer(bytearray(b"".join(table)), dtype=torch.uint8),
        "embeddings": low | high << 4,
        "embeddings.steps": encoder.steps,
        "positions": encoder.positions,
        "head": encoder.head.weight,
        "head.bias": encoder.head.bias,
    }
    for path, part in encoder.named_modules():
        name = path.removeprefix("layers.")
        if isinstance(part, nn.LayerNorm):
            tensors |= {f"{name}.scale": part.weight, f"{name}.shift": part.bias}
        elif isinstance(part, nn.Linear) and part is not encoder.head:
            scale = torch.ones(part.out_features)
            if name.endswith("attention"):
                scale[:WIDTH] = ATTENTION_SCALE
            levels, steps = quantise(part.weight.detach(), 63)
            tensors |= {f"{name}.weights": levels.to(torch.int8), f"{name}.sums": levels.sum(1)}
            tensors |= {f"{name}.steps": steps[:, 0] * scale, f"{name}.bias": part.bias * scale}
    return {name: tensor.detach().contiguous() for name, tensor in tensors.items()}


def main(passages_file: str, folder: str) -> None:
    random.seed(1)
    torch.manual_seed(1)
    with open(passages_file, encoding="utf-8") as lines:
        passages = [json.loads(line) for line in lines]
    pieces = choose_pieces(list({passage[part] for passage in passages for part in ("context", "words")}))
    tokenizer = tokenizer_of([piece[:2] for piece in pieces])
    samples = []
    for passage in passages:
        context = [START, *tokenizer.encode(passage["context"]).ids[:LONGEST_CONTEXT]]
        samples.append(
            Sample([*context, SEPARATOR, *tokenizer.encode(passage["words"]).ids], len(context), passage["kind"])
        )
    encoder = Encoder([row for *_, row in pieces])
    fit(encoder, [sample for sample in samples if len(sample.tokens) <= LONGEST_FITTED])
    save_file(tensors_of(encoder, pieces), Path(folder, "src/encoder.safetensors"))

    # A test holds the Rust to what PyTorch makes of these, which the project wrote.
    encoder.eval()
    written = [
        pair
        for pair in zip(passages, samples, strict=True)
        if pair[0]["is_ours"] and len(pair[1].tokens) <= LONGEST_FITTED
    ]
    with Path(folder, "tests/pytorch.jsonl").open("w", encoding="utf-8") as reference:
        for passage, sample in written[:60]:
            line = [passage["context"], passage["words"], round(encoder([sample])[0, 0].item() * 100)]
            print(json.dumps(line, ensure_ascii=False), file=reference)


if __name__ == "__main__":
    main(*sys.argv[1:])
