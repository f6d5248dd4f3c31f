//! Writes the class that rewritten methods call. The agent supplies all its methods but this one:
//!
//! ```java
//! static final ThreadLocal<int[]> CELLS = new ThreadLocal<>();
//!
//! public static int[] cell() {
//!     int[] cell = CELLS.get();
//!     if (cell == null) CELLS.set(cell = new int[1]);
//!     return cell;
//! }
//! ```
//!
//! It is Java's own thread that has the cell, so that a virtual thread takes it from carrier to carrier.

use dlight_wire::java::hooks::{CELL, CLASS, NATIVES};

use crate::bytes::Output;
use crate::instructions::*;
use crate::pool::Pool;

const LOCAL: &str = "java/lang/ThreadLocal";
const CELLS: [&str; 2] = ["CELLS", "Ljava/lang/ThreadLocal;"];
/// The last that needs no frames.
const VERSION: u16 = 49;
const PUBLIC: u16 = 0x1;
const STATIC: u16 = 0x8;
const FINAL: u16 = 0x10;
const NATIVE: u16 = 0x100;

pub fn hooks_class() -> Option<Vec<u8>> {
    let mut pool = Pool::default();
    let mut asm = Assembler { pool: &mut pool, code: vec![] };
    let written = [(["<clinit>", "()V"], Some(initialiser(&mut asm)?)), (CELL, Some(cell(&mut asm)?))];

    let mut rest = vec![];
    rest.shorts(&[PUBLIC | FINAL, pool.class(CLASS)?, pool.class("java/lang/Object")?, 0]);
    rest.table(&[[STATIC | FINAL, pool.text(CELLS[0])?, pool.text(CELLS[1])?, 0]])?;
    rest.count(written.len() + NATIVES.len())?;
    for ([name, descriptor], code) in written.into_iter().chain(NATIVES.map(|native| (native, None))) {
        let flags = PUBLIC | STATIC | if code.is_some() { 0 } else { NATIVE };
        rest.shorts(&[flags, pool.text(name)?, pool.text(descriptor)?]);
        rest.attributes(Some(pool.text("Code")?).zip(code).as_slice())?;
    }
    rest.count(0)?;

    let mut output = vec![];
    output.shorts(&[0xcafe, 0xbabe, 0, VERSION]);
    pool.write(&mut output)?;
    Some([output, rest].concat())
}

fn initialiser(asm: &mut Assembler) -> Option<Vec<u8>> {
    let local = asm.pool.class(LOCAL)?;
    asm.with(NEW, local).put(&[DUP]).member(INVOKESPECIAL, LOCAL, ["<init>", "()V"])?;
    Some(body(&asm.member(PUTSTATIC, CLASS, CELLS)?.put(&[RETURN]).take()))
}

fn cell(asm: &mut Assembler) -> Option<Vec<u8>> {
    const OF_INT: u8 = 10;
    asm.put(&[POP, ICONST_1, NEWARRAY, OF_INT, DUP]).member(GETSTATIC, CLASS, CELLS)?.put(&[SWAP]);
    let first_time = asm.member(INVOKEVIRTUAL, LOCAL, ["set", "(Ljava/lang/Object;)V"])?.take();
    let ints = asm.pool.class("[I")?;
    asm.member(GETSTATIC, CLASS, CELLS)?.member(INVOKEVIRTUAL, LOCAL, ["get", "()Ljava/lang/Object;"])?;
    asm.put(&[DUP]).with(IFNONNULL, 3 + first_time.len() as u16).put(&first_time);
    Some(body(&asm.with(CHECKCAST, ints).put(&[IRETURN + Sort::Reference as u8]).take()))
}

/// With room for three on the stack, and no locals, handlers or attributes.
fn body(code: &[u8]) -> Vec<u8> {
    let mut body = vec![];
    body.shorts(&[3, 0]);
    body.block(code);
    body.shorts(&[0, 0]);
    body
}
