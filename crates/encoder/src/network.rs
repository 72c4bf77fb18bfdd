//! BERT's layers, and the head that reads their mean over the passage's words.

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{Isa, SimdOp};
use rten_tensor::Matrix;

use crate::{
    KINDS, Meaning,
    arithmetic::{gelu, normalise, quantise, softmax},
    tokens::Spelt,
    weights::Weights,
};

const WIDTH: usize = 384;
const HEAD_WIDTH: usize = 32;
const KEYS_AT_ONCE: usize = 16;

pub struct Network {
    /// Four bits for each value: the first half of a row in the low bits, and the second in the high.
    embeddings: &'static [[u8; WIDTH / 2]],
    embedding_steps: &'static [[u8; 4]],
    positions: &'static [[[u8; 4]; WIDTH]],
    norm: Norm,
    layers: Vec<Layer>,
    head: Vec<f32>,
    head_bias: Vec<f32>,
}

struct Layer {
    /// Queries, keys and values, side by side.
    attention: Linear,
    mix: Linear,
    mix_norm: Norm,
    expand: Linear,
    contract: Linear,
    norm: Norm,
}

struct Linear {
    /// One row for each output. They have seven bits, since with eight some processors' sums saturate.
    weights: &'static [i8],
    steps: Vec<f32>,
    /// Inputs are stored around 128, which adds this much to each output.
    offsets: Vec<i32>,
    bias: Vec<f32>,
    /// The weights as the multiplier lays them out. Most runs make one pass, so that is kept only from the second.
    laid_out: OnceLock<PackedBMatrix<i8>>,
    has_been_used: AtomicBool,
}

struct Norm {
    scale: Vec<f32>,
    shift: Vec<f32>,
}

/// What a pass reuses from one product to the next.
#[derive(Default)]
struct Scratch {
    multiplier: GemmExecutor<u8, i8, i32>,
    bytes: Vec<u8>,
    steps: Vec<f32>,
    sums: Vec<i32>,
}

struct Pass<'a>(&'a Network, &'a [Spelt]);

impl SimdOp for Pass<'_> {
    type Output = Vec<Meaning>;

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) -> Vec<Meaning> {
        let Self(network, batch) = self;
        let mut states = network.embed(batch);
        let (mut scratch, mut wide, mut narrow, mut change) = (Scratch::default(), Vec::new(), Vec::new(), Vec::new());
        for layer in &network.layers {
            layer.attention.apply(&states, &mut wide, &mut scratch);
            narrow.clear();
            let mut rest = wide.as_chunks().0;
            for spelt in batch {
                attend(rest.split_off(..spelt.tokens.len()).expect("a row for each token"), &mut narrow);
            }
            layer.mix.apply(&narrow, &mut change, &mut scratch);
            layer.mix_norm.add(&change, &mut states);
            layer.expand.apply(&states, &mut wide, &mut scratch);
            for value in &mut wide {
                *value = gelu(*value);
            }
            layer.contract.apply(&wide, &mut change, &mut scratch);
            layer.norm.add(&change, &mut states);
        }
        let mut rest = states.as_chunks().0;
        let conclude = |spelt: &Spelt| {
            network.conclude(&rest.split_off(..spelt.tokens.len()).expect("a row for each token")[spelt.first_word..])
        };
        batch.iter().map(conclude).collect()
    }
}

impl Network {
    pub fn of(weights: &Weights) -> Self {
        let linear = |name: String| Linear {
            weights: bytemuck::cast_slice(weights.bytes(&format!("{name}.weights"))),
            steps: weights.floats(&format!("{name}.steps")),
            offsets: weights.floats(&format!("{name}.sums")).into_iter().map(|sum| sum as i32 * 128).collect(),
            bias: weights.floats(&format!("{name}.bias")),
            laid_out: OnceLock::new(),
            has_been_used: AtomicBool::new(false),
        };
        let norm = |name: String| Norm {
            scale: weights.floats(&format!("{name}.scale")),
            shift: weights.floats(&format!("{name}.shift")),
        };
        let layer = |number: usize| Layer {
            attention: linear(format!("{number}.attention")),
            mix: linear(format!("{number}.mix")),
            mix_norm: norm(format!("{number}.mix_norm")),
            expand: linear(format!("{number}.expand")),
            contract: linear(format!("{number}.contract")),
            norm: norm(format!("{number}.norm")),
        };
        Self {
            embeddings: weights.bytes("embeddings").as_chunks().0,
            embedding_steps: weights.bytes("embeddings.steps").as_chunks().0,
            positions: weights.bytes("positions").as_chunks().0.as_chunks().0,
            norm: norm("norm".into()),
            layers: (0..).take_while(|number| weights.has(&format!("{number}.norm.scale"))).map(layer).collect(),
            head: weights.floats("head"),
            head_bias: weights.floats("head.bias"),
        }
    }

    /// What a passage gets does not depend on the others in its batch.
    pub fn read(&self, batch: &[Spelt]) -> Vec<Meaning> {
        Pass(self, batch).dispatch()
    }

    fn embed(&self, batch: &[Spelt]) -> Vec<f32> {
        let mut states = Vec::new();
        for (&token, position) in batch.iter().flat_map(|spelt| spelt.tokens.iter().zip(self.positions)) {
            let (packed, step) = (&self.embeddings[token], f32::from_le_bytes(self.embedding_steps[token]));
            let levels = packed.iter().map(|byte| byte & 15).chain(packed.iter().map(|byte| byte >> 4));
            let start = states.len();
            states.extend(
                levels.zip(position).map(|(level, &place)| (f32::from(level) - 7.5) * step + f32::from_le_bytes(place)),
            );
            normalise(&mut states[start..], &self.norm.scale, &self.norm.shift);
        }
        states
    }

    /// The head's first output is "hostile", and the others are the kinds.
    fn conclude(&self, words: &[[f32; WIDTH]]) -> Meaning {
        let mean: [f32; WIDTH] =
            std::array::from_fn(|at| words.iter().map(|word| word[at]).sum::<f32>() / words.len() as f32);
        let output = |number: usize| {
            let terms = self.head[number * WIDTH..].iter().zip(mean).map(|(weight, value)| weight * value);
            ((terms.sum::<f32>() + self.head_bias[number]) * 100.0) as i32
        };
        Meaning { hostile: output(0), kind: (0..KINDS).max_by_key(|kind| output(kind + 1)).unwrap_or_default() }
    }
}

impl Linear {
    #[inline(always)]
    fn apply(&self, input: &[f32], output: &mut Vec<f32>, scratch: &mut Scratch) {
        let outputs = self.bias.len();
        let inputs = self.weights.len() / outputs;
        let rows = input.len() / inputs;
        scratch.bytes.resize(input.len(), 0);
        scratch.steps.clear();
        for (row, bytes) in input.chunks_exact(inputs).zip(scratch.bytes.chunks_exact_mut(inputs)) {
            scratch.steps.push(quantise(row, bytes));
        }
        scratch.sums.resize(rows * outputs, 0);
        let left = GemmInputA::Unpacked(Matrix::from_data([rows, inputs], &scratch.bytes[..]));
        let weights = Matrix::from_data([outputs, inputs], self.weights);
        let right = if self.has_been_used.swap(true, Ordering::Relaxed) {
            GemmInputB::Packed(self.laid_out.get_or_init(|| scratch.multiplier.prepack_b(weights.transposed())))
        } else {
            GemmInputB::Unpacked(weights.transposed())
        };
        scratch.multiplier.gemm(&mut scratch.sums, left, right, GemmOptions::default()).expect("the shapes agree");

        output.resize(rows * outputs, 0.0);
        let (steps, offsets, bias) = (&self.steps[..outputs], &self.offsets[..outputs], &self.bias[..outputs]);
        let sums = scratch.sums.chunks_exact(outputs).zip(&scratch.steps);
        for (row, (sums, step)) in output.chunks_exact_mut(outputs).zip(sums) {
            for at in 0..outputs {
                row[at] = (sums[at] - offsets[at]) as f32 * step * steps[at] + bias[at];
            }
        }
    }
}

impl Norm {
    #[inline(always)]
    fn add(&self, change: &[f32], states: &mut [f32]) {
        for (state, change) in states.iter_mut().zip(change) {
            *state += change;
        }
        for row in states.chunks_exact_mut(WIDTH) {
            normalise(row, &self.scale, &self.shift);
        }
    }
}

/// Appends a row for each token of one passage. The queries have their scale in them already.
#[inline(always)]
fn attend(tokens: &[[f32; 3 * WIDTH]], output: &mut Vec<f32>) {
    let start = output.len();
    output.resize(start + tokens.len() * WIDTH, 0.0);
    // Keys are turned on their side, so that one pass over a query scores many of them.
    let mut keys = vec![[[0.0; KEYS_AT_ONCE]; HEAD_WIDTH]; tokens.len().div_ceil(KEYS_AT_ONCE)];
    let mut shares = vec![[0.0; KEYS_AT_ONCE]; keys.len()];
    for head in (0..WIDTH).step_by(HEAD_WIDTH) {
        for (number, token) in tokens.iter().enumerate() {
            for (lanes, &key) in keys[number / KEYS_AT_ONCE].iter_mut().zip(&token[WIDTH + head..]) {
                lanes[number % KEYS_AT_ONCE] = key;
            }
        }
        for (token, row) in tokens.iter().zip(output[start..].chunks_exact_mut(WIDTH)) {
            for (shares, keys) in shares.iter_mut().zip(&keys) {
                *shares = weighted_sum(token[head..].iter().zip(keys));
            }
            let shares = &mut shares.as_flattened_mut()[..tokens.len()];
            softmax(shares);
            let values = tokens.iter().map(|other| other[2 * WIDTH + head..].first_chunk().expect("a whole head"));
            row[head..head + HEAD_WIDTH].copy_from_slice(&weighted_sum::<HEAD_WIDTH>(shares.iter().zip(values)));
        }
    }
}

#[inline(always)]
fn weighted_sum<'a, const N: usize>(terms: impl Iterator<Item = (&'a f32, &'a [f32; N])>) -> [f32; N] {
    let mut sums = [0.0; N];
    for (weight, values) in terms {
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += weight * value;
        }
    }
    sums
}
