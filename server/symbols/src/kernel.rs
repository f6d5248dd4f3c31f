//! Names the running kernel's addresses.

use std::ops::Range;

/// Empty where the kernel hides its addresses (`kernel.kptr_restrict`).
pub fn kernel_symbols() -> KernelSymbols {
    KernelSymbols::parse(std::fs::read_to_string("/proc/kallsyms").unwrap_or_default())
}

pub struct KernelSymbols {
    text: String,
    /// Sorted by address, with the part of `text` that has the name and the module.
    symbols: Vec<(u64, Range<usize>)>,
}

/// The list has no sizes. An address this far past a symbol is in something that is not listed.
const REACH: u64 = 256 << 10;
/// Symbols that mark where something ends.
const ENDS: [&str; 3] = ["_etext", "_einittext", "_end"];

impl KernelSymbols {
    /// From lines such as `ffffffffc0001000 t ext4_read\t[ext4]`.
    pub fn parse(text: String) -> Self {
        let mut symbols = Vec::new();
        let mut end = 0;
        for line in text.split_inclusive('\n') {
            end += line.len();
            if let Some((address, rest)) = line.split_once(' ')
                && let Some((kind, name)) = rest.split_once(' ')
                && let Ok(address @ 1..) = u64::from_str_radix(address, 16)
                && !kind.eq_ignore_ascii_case("a")
            {
                symbols.push((address, end - name.len()..end));
            }
        }
        // The list is sorted but for modules, and this sort makes use of that.
        symbols.sort_by_key(|&(address, _)| address);
        Self { text, symbols }
    }

    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    /// The function or variable at `address`, and its module unless it is the kernel's own.
    pub fn at(&self, address: u64) -> Option<(&str, Option<&str>)> {
        let before = &self.symbols[..self.symbols.partition_point(|&(start, _)| start <= address)];
        let start = before.last().map(|&(start, _)| start).filter(|start| address - start < REACH)?;
        let aliases = before.iter().rev().take_while(|&&(other, _)| other == start);
        let line = aliases
            .map(|(_, line)| self.text[line.clone()].trim_end())
            .filter(|line| !ENDS.contains(line))
            .min_by_key(|line| line.bytes().take_while(|&byte| byte == b'_').count())?;
        let (name, module) =
            line.split_once('\t').map_or((line, None), |(name, module)| (name, Some(module)));
        Some((
            crate::demangle::without_clone_suffixes(name),
            module.map(|module| module.trim_matches(['[', ']'])),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::KernelSymbols;

    const LIST: &str = "\
0000000000001000 A per_cpu_counter
ffffffff81000000 T startup
ffffffff81000000 T _text
ffffffff81000100 t copy_page.isra.0
ffffffff81000200 T _etext
ffffffffc0002000 t ext4_write\t[ext4]
ffffffffc0001000 t ext4_read\t[ext4]
";

    #[test]
    fn an_address_has_the_plainest_name_before_it() {
        let symbols = KernelSymbols::parse(LIST.into());
        assert_eq!(symbols.at(0xffff_ffff_8100_00ff), Some(("startup", None)));
        assert_eq!(symbols.at(0xffff_ffff_8100_0100), Some(("copy_page", None)));
        assert_eq!(symbols.at(0xffff_ffff_c000_1fff), Some(("ext4_read", Some("ext4"))));
    }

    #[test]
    fn an_address_outside_the_listed_code_has_none() {
        let symbols = KernelSymbols::parse(LIST.into());
        for address in [0x1000, 0xffff_ffff_8100_0210, 0xffff_ffff_d000_0000] {
            assert_eq!(symbols.at(address), None);
        }
    }

    #[test]
    fn hidden_addresses_leave_the_list_empty() {
        assert!(KernelSymbols::parse("0000000000000000 T startup\n".into()).is_empty());
    }
}
