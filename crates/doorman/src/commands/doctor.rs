use std::path::PathBuf;

use clap::Args;
use doorman_harness::{Inventory, Machine};
use doorman_inventory::posture::Posture;
use doorman_process::Exit;

use crate::{
    console::{print_json, print_styled},
    render,
};

#[derive(Args)]
pub struct Arguments {
    /// A folder in the project
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Exit> {
    let machine = Machine::at(&arguments.path)?;
    let posture = Posture::of(&machine, &Inventory::read(&machine));
    if arguments.json { print_json(&posture) } else { print_styled(&render::doctor::terminal(&posture, &machine)) }
        .map(|()| Exit::Fine)
}
