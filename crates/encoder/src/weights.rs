//! The tensors that `crates/trainer/fit_encoder.py` wrote.

use safetensors::SafeTensors;

pub struct Weights(SafeTensors<'static>);

impl Weights {
    pub fn built_in() -> Self {
        static FILE: &[u8] = include_bytes!("encoder.safetensors");
        Self(SafeTensors::deserialize(FILE).expect("the built-in weights are whole"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    pub fn bytes(&self, name: &str) -> &'static [u8] {
        self.0.tensor(name).expect("the built-in weights have every tensor").data()
    }

    pub fn floats(&self, name: &str) -> Vec<f32> {
        self.bytes(name).as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    }
}
