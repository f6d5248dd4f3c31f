//! Reads a module's call frame information, through gimli, without allocating.

use alloc::vec::Vec;
use core::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, Evaluation, EvaluationResult,
    EvaluationStorage, FrameDescriptionEntry, NativeEndian, Piece, Register, RegisterRule, UnwindContext,
    UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow, Value,
};

use crate::arch::{BP, PC, PRESERVED, SP};
use crate::{Registers, Rule};

type Bytes<'a> = EndianSlice<'a, NativeEndian>;

/// One module's unwind tables, at the addresses that they have in the process.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    header: &'a [u8],
    header_address: u64,
    frames: &'a [u8],
    frames_address: u64,
}

impl<'a> Tables<'a> {
    /// From the address of `.eh_frame_hdr`. `bytes_from` gives what lies between an address and the end
    /// of its segment.
    pub fn new(header_address: u64, bytes_from: impl Fn(u64) -> Option<&'a [u8]>) -> Option<Self> {
        let header = bytes_from(header_address)?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(header_address);
        let frames_address =
            EhFrameHdr::new(header, NativeEndian).parse(&bases, 8).ok()?.eh_frame_ptr().direct().ok()?;
        Some(Self { header, header_address, frames: bytes_from(frames_address)?, frames_address })
    }

    /// Makes what `.eh_frame_hdr` would hold, for [`Self::indexed`]. This alone allocates.
    pub fn index(frames: &[u8], address: u64) -> Vec<u8> {
        const RELATIVE: u8 = gimli::DW_EH_PE_datarel.0 | gimli::DW_EH_PE_sdata4.0;
        let (section, bases) =
            (EhFrame::new(frames, NativeEndian), BaseAddresses::default().set_eh_frame(address));
        let (mut entries, mut table) = (section.entries(&bases), Vec::new());
        while let Ok(Some(entry)) = entries.next() {
            if let gimli::CieOrFde::Fde(partial) = entry
                && let Ok(entry) = partial.parse(EhFrame::cie_from_offset)
            {
                table.push([entry.initial_address().wrapping_sub(address) as i32, entry.offset() as i32]);
            }
        }
        table.sort_unstable();
        let numbers = [0, table.len() as i32].into_iter().chain(table.into_iter().flatten());
        [1, RELATIVE, gimli::DW_EH_PE_udata4.0, RELATIVE]
            .into_iter()
            .chain(numbers.flat_map(i32::to_ne_bytes))
            .collect()
    }

    pub fn indexed(index: &'a [u8], frames: &'a [u8], address: u64) -> Self {
        Self { header: index, header_address: address, frames, frames_address: address }
    }

    pub fn rule(&self, address: u64) -> Rule {
        let compiled = self.with_row(address, |entry, row| {
            let bp_below = match row.register(Register(BP)) {
                None | Some(RegisterRule::SameValue | RegisterRule::Undefined) => 0,
                Some(RegisterRule::Offset(offset)) => offset.wrapping_neg(),
                Some(_) => -1,
            };
            Some(match (row.register(Register(PC)), row.cfa()) {
                (None | Some(RegisterRule::Undefined), _) => Rule::ROOT,
                _ if entry.is_signal_trampoline() => Rule::GENERAL,
                (
                    Some(RegisterRule::Offset(-8)),
                    &CfaRule::RegisterAndOffset { register: Register(base @ (SP | BP)), offset },
                ) => Rule::simple(base == BP, offset, bp_below),
                _ => Rule::GENERAL,
            })
        });
        compiled.unwrap_or(Rule::ABSENT)
    }

    /// The extent of the function around `address`.
    pub fn function(&self, address: u64) -> Option<Range<u64>> {
        self.entry(address).map(|entry| entry.initial_address()..entry.end_address())
    }

    /// The caller's registers, and whether a signal interrupted it rather than its making a call.
    pub(crate) fn caller(
        &self,
        address: u64,
        now: &Registers,
        word: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<(Registers, bool)> {
        self.with_row(address, |entry, row| {
            let cfa = match row.cfa() {
                CfaRule::RegisterAndOffset { register, offset } => {
                    now.get(register.0)?.wrapping_add_signed(*offset)
                }
                CfaRule::Expression(expression) => self.evaluate(entry, expression, None, now, word)?,
            };
            let mut caller = Registers::default();
            PRESERVED.iter().for_each(|&register| caller.set(register, now.get(register)));
            caller.set(SP, Some(cfa));
            for (register, rule) in row.registers() {
                let value = match rule {
                    RegisterRule::SameValue => now.get(register.0),
                    RegisterRule::Offset(offset) => word(cfa.wrapping_add_signed(*offset)),
                    RegisterRule::ValOffset(offset) => Some(cfa.wrapping_add_signed(*offset)),
                    RegisterRule::Register(other) => now.get(other.0),
                    RegisterRule::Expression(at) => {
                        self.evaluate(entry, at, Some(cfa), now, word).and_then(&mut *word)
                    }
                    RegisterRule::ValExpression(value) => self.evaluate(entry, value, Some(cfa), now, word),
                    _ => None,
                };
                caller.set(register.0, value);
            }
            Some((caller, entry.is_signal_trampoline()))
        })
    }

    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default().set_eh_frame_hdr(self.header_address).set_eh_frame(self.frames_address)
    }

    fn section(&self) -> EhFrame<Bytes<'a>> {
        EhFrame::new(self.frames, NativeEndian)
    }

    fn entry(&self, address: u64) -> Option<FrameDescriptionEntry<Bytes<'a>>> {
        let header = EhFrameHdr::new(self.header, NativeEndian).parse(&self.bases(), 8).ok()?;
        header
            .table()?
            .fde_for_address(&self.section(), &self.bases(), address, EhFrame::cie_from_offset)
            .ok()
    }

    fn with_row<T>(
        &self,
        address: u64,
        read: impl FnOnce(&FrameDescriptionEntry<Bytes<'a>>, &UnwindTableRow<usize, OnStack>) -> Option<T>,
    ) -> Option<T> {
        let entry = self.entry(address)?;
        let mut context = UnwindContext::<usize, OnStack>::new_in();
        read(
            &entry,
            entry.unwind_info_for_address(&self.section(), &self.bases(), &mut context, address).ok()?,
        )
    }

    fn evaluate(
        &self,
        entry: &FrameDescriptionEntry<Bytes<'a>>,
        expression: &UnwindExpression<usize>,
        first: Option<u64>,
        registers: &Registers,
        word: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<u64> {
        let code = expression.get(&self.section()).ok()?.0;
        let mut evaluation = Evaluation::<_, OnStack>::new_in(code, entry.cie().encoding());
        evaluation.set_max_iterations(256);
        if let Some(first) = first {
            evaluation.set_initial_value(first);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(u64::MAX).ok(),
                EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(Value::Generic(word(address)?))
                }
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(registers.get(register.0)?))
                }
                _ => return None,
            };
        }
    }
}

/// Sized for a signal frame, which restores every register, and small enough for a thread of 16 KB.
struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 20];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

impl<'a> EvaluationStorage<Bytes<'a>> for OnStack {
    type Stack = [Value; 12];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 0];
    type Result = [Piece<Bytes<'a>>; 1];
}
