use doorman_harness::{Inventory, Machine};
use doorman_inventory::posture::Posture;
use doorman_process::Exit;

use crate::{console::print_styled, render};

pub fn run() -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    print_styled(&render::status::terminal(&Posture::of(&machine, &Inventory::read(&machine)))).map(|()| Exit::Fine)
}
