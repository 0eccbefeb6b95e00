//! Does what `wasm-bindgen --target nodejs --out-dir FOLDER MODULE` does. It builds faster than
//! that command, and the lock file keeps it at the version that the module was built with.

use std::{env, error::Error};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1);
    let (Some(module), Some(folder)) = (arguments.next(), arguments.next()) else {
        return Err("usage: trialrun-bindgen MODULE FOLDER".into());
    };
    Ok(Bindgen::new().input_path(module).nodejs(true)?.generate(folder)?)
}
