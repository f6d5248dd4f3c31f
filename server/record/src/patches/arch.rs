//! What planning has to know of x86-64: how instructions go on, and where arguments are.

use dlight_wire::patch::Fetch;
use iced_x86::{Decoder, DecoderOptions, Mnemonic, OpKind, Register};

/// By DWARF's numbers.
pub const ARGUMENT_REGISTERS: [u8; 6] = [5, 4, 1, 2, 8, 9];
pub const RESULT_REGISTER: u8 = 0;
pub const SHORT_JUMP_SIZE: u64 = 2;
/// How far a short jump reaches from its end, either way.
pub const SHORT_REACH: u64 = 127;

#[derive(Clone, Copy)]
pub struct Instruction {
    pub start: u64,
    pub end: u64,
    pub kind: Kind,
    /// Of a direct jump or call; else 0.
    pub target: u64,
    /// An address that it takes or indexes, which may be that of code or of a table of jumps; else 0.
    pub refers_to: u64,
    pub can_move: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    /// What fills the gaps between functions.
    Filler,
    Jump,
    Branch,
    Call,
    /// Nothing runs after it but by a jump: a return or a trap.
    Stop,
    Invalid,
}

pub fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    let decoder = Decoder::try_with_ip(64, code, address, DecoderOptions::NONE);
    decoder.into_iter().flatten().map(|instruction| {
        let is_direct = instruction.op0_kind() == OpKind::NearBranch64;
        let kind = match instruction.mnemonic() {
            Mnemonic::INVALID => Kind::Invalid,
            Mnemonic::Nop | Mnemonic::Int3 => Kind::Filler,
            Mnemonic::Jmp => Kind::Jump,
            Mnemonic::Call => Kind::Call,
            Mnemonic::Ret | Mnemonic::Ud2 | Mnemonic::Hlt => Kind::Stop,
            _ if is_direct => Kind::Branch,
            _ => Kind::Plain,
        };
        let refers_to = match instruction.mnemonic() {
            Mnemonic::Lea if instruction.is_ip_rel_memory_operand() => instruction.ip_rel_memory_address(),
            Mnemonic::Mov if instruction.op1_kind() == OpKind::Immediate32to64 => {
                instruction.immediate32().into()
            }
            _ if instruction.memory_index_scale() == 8 && instruction.memory_base() == Register::None => {
                instruction.memory_displacement64()
            }
            _ => 0,
        };
        use Mnemonic::{Int3, Jecxz, Jrcxz, Loop, Loope, Loopne, Xbegin};
        let is_fixed =
            matches!(instruction.mnemonic(), Int3 | Jecxz | Jrcxz | Loop | Loope | Loopne | Xbegin)
                || kind == Kind::Invalid
                || kind == Kind::Call && instruction.memory_base() == Register::RSP;
        let (start, end, target) =
            (instruction.ip(), instruction.next_ip(), instruction.near_branch_target());
        Instruction { start, end, kind, target, refers_to, can_move: !is_fixed }
    })
}

impl Instruction {
    pub fn is_short(&self) -> bool {
        self.end - self.start < 5
    }

    /// Whether what follows it runs next.
    pub fn goes_on(&self) -> bool {
        !matches!(self.kind, Kind::Jump | Kind::Stop)
    }
}

/// Reads an argument of a USDT probe, such as `-4@%esi`, `8@16(%rbp)`, `4@$7` or `8@total(%rip)`.
pub fn usdt_argument(text: &str, address_of: impl Fn(&str) -> Option<u64>) -> Option<Fetch> {
    let (size, operand) = text.split_once('@').unwrap_or(("8", text));
    let size = size.parse().ok()?;
    let sum = |terms: &str| {
        let term = |term: &str| term.parse().ok().or_else(|| address_of(term).map(|address| address as i64));
        terms
            .split('+')
            .filter(|term| !term.is_empty())
            .try_fold(0i64, |sum, next| sum.checked_add(term(next)?))
    };
    let (kind, base, offset) = match operand.strip_suffix(')').and_then(|operand| operand.split_once('(')) {
        Some((terms, "%rip")) => (Fetch::MEMORY, Fetch::BIAS, sum(terms)?),
        Some((terms, base)) => (Fetch::MEMORY, register(base)?, sum(terms)?),
        None if let Some(constant) = operand.strip_prefix('$') => (Fetch::VALUE, Fetch::ZERO, sum(constant)?),
        None => (Fetch::VALUE, register(operand)?, 0),
    };
    Some(Fetch { kind, base, offset, size, ..Fetch::default() })
}

fn register(name: &str) -> Option<u8> {
    let name = name.strip_prefix('%')?;
    if let Ok(number @ 8..=15) = name.trim_start_matches('r').trim_end_matches(['d', 'w', 'b']).parse() {
        return Some(number);
    }
    let spells =
        |&(word, byte): &(&str, &str)| name == byte || name.strip_prefix(['r', 'e']).unwrap_or(name) == word;
    let names = [
        ("ax", "al"),
        ("dx", "dl"),
        ("cx", "cl"),
        ("bx", "bl"),
        ("si", "sil"),
        ("di", "dil"),
        ("bp", "bpl"),
        ("sp", "spl"),
    ];
    names.iter().position(spells).map(|number| number as u8)
}

#[test]
fn usdt_arguments_are_registers_memory_constants_or_globals() {
    let read = |text| {
        let fetch = usdt_argument(text, |symbol| (symbol == "total").then_some(0x4000))?;
        Some((fetch.kind, fetch.base, fetch.offset, fetch.size))
    };
    assert_eq!(read("-4@%esi"), Some((Fetch::VALUE, 4, 0, -4)));
    assert_eq!(read("1@%r13b"), Some((Fetch::VALUE, 13, 0, 1)));
    assert_eq!(read("8@-24(%rbp)"), Some((Fetch::MEMORY, 6, -24, 8)));
    assert_eq!(read("-4@$-7"), Some((Fetch::VALUE, Fetch::ZERO, -7, -4)));
    assert_eq!(read("8@8+total(%rip)"), Some((Fetch::MEMORY, Fetch::BIAS, 0x4008, 8)));
    assert_eq!([read("8@(%rax,%rbx,8)"), read("8f@%xmm0"), read("1@%ah")], [None; 3]);
}
