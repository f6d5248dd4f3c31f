//! Finds functions by name in the loaded objects, without the dynamic linker's help.

use dlight_wire::sys::{self, Descriptor};
use libc::{Elf64_Ehdr, Elf64_Shdr, Elf64_Sym};

use crate::environment::bytes;
use crate::memory;

/// The public start of glibc's `link_map`.
#[repr(C)]
pub struct Object {
    pub bias: u64,
    name: *const u8,
    dynamic: *const [u64; 2],
    next: Option<&'static Object>,
}

/// glibc's `r_debug`.
#[repr(C)]
pub struct Rendezvous {
    version: i32,
    first: Option<&'static Object>,
    /// The function that the dynamic linker calls before and after each change.
    pub hook: u64,
    pub state: i32,
}

unsafe extern "C" {
    static mut _r_debug: Rendezvous;
}

#[derive(Clone, Copy)]
pub struct Function {
    pub address: u64,
    pub size: u64,
}

pub fn rendezvous() -> Rendezvous {
    // SAFETY: callers run at start-up or under the dynamic linker's lock.
    unsafe { (&raw const _r_debug).read_volatile() }
}

/// The program first. Only while the agent starts, or under the dynamic linker's lock.
pub fn objects() -> impl Iterator<Item = &'static Object> {
    core::iter::successors(rendezvous().first, |object| object.next)
}

impl Object {
    pub fn file_name(&self) -> &[u8] {
        // SAFETY: every object has a name, if only an empty one.
        unsafe { bytes(self.name) }.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// The default version of an exported function.
    pub fn function(&self, name: &[u8]) -> Option<Function> {
        self.defined(self.symbol(name)?)
    }

    /// The function that the dynamic linker runs before its constructors.
    pub fn initialiser(&self) -> Option<u64> {
        Some(self.table::<u8>(DT_INIT)?.addr() as u64)
    }

    /// The address of an exported variable.
    pub fn variable(&self, name: &[u8]) -> Option<u64> {
        self.symbol(name)
            .filter(|symbol| symbol.st_shndx != 0)
            .map(|symbol| self.bias.wrapping_add(symbol.st_value))
    }

    fn symbol(&self, name: &[u8]) -> Option<&Elf64_Sym> {
        let (table, symbols) = (self.table::<u32>(DT_GNU_HASH)?, self.table::<Elf64_Sym>(DT_SYMTAB)?);
        let (strings, versions) = (self.table::<u8>(DT_STRTAB)?, self.table::<u16>(DT_VERSYM));
        let hash = name.iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        // SAFETY: the dynamic linker has loaded this object by the same tables.
        unsafe {
            let [bucket_count, first, filter_words, _] =
                table.cast::<[u32; 4]>().read().map(|word| word as usize);
            let buckets = table.add(4 + 2 * filter_words);
            let mut index = buckets.add((hash as usize).checked_rem(bucket_count)?).read() as usize;
            loop {
                let link = buckets
                    .add(bucket_count + index.checked_sub(first.max(1))? + usize::from(first == 0))
                    .read();
                let is_default = versions.is_none_or(|versions| versions.add(index).read() & 0x8000 == 0);
                let symbol = &*symbols.add(index);
                if link | 1 == hash | 1 && is_default && bytes(strings.add(symbol.st_name as usize)) == name {
                    return Some(symbol);
                }
                index += (link & 1 == 0).then_some(1)?;
            }
        }
    }

    /// Shows `visit` every function in the program's full symbol table, which is not loaded.
    pub fn each_private_function(&self, mut visit: impl FnMut(&[u8], Function)) -> Option<()> {
        let file =
            Descriptor::open(libc::AT_FDCWD, sys::input(crate::modules::program_path()), libc::O_RDONLY)
                .ok()?;
        let size = sys::status(file.0, c"").ok()?.st_size as usize;
        let address = memory::map(0, size, libc::MAP_PRIVATE | libc::MAP_NORESERVE, file.0)?;
        // SAFETY: the mapping stays until the end of this function, and a running program cannot be written.
        let image = unsafe { core::slice::from_raw_parts(address, size) };
        let mut scan = || {
            let header: &Elf64_Ehdr = items(image, 0, size_of::<Elf64_Ehdr>() as u64)?.first()?;
            let sections: &[Elf64_Shdr] = items(image, header.e_shoff, u64::from(header.e_shnum) * 64)?;
            let table = sections.iter().find(|section| section.sh_type == SHT_SYMTAB)?;
            let strings = image.get(sections.get(table.sh_link as usize)?.sh_offset as usize..)?;
            for symbol in items::<Elf64_Sym>(image, table.sh_offset, table.sh_size)? {
                if let Some(function) = self.defined(symbol) {
                    visit(sys::until_nul(strings.get(symbol.st_name as usize..)?), function);
                }
            }
            Some(())
        };
        let outcome = scan();
        // SAFETY: `image` is not used again.
        unsafe { memory::unmap(address, size) };
        outcome
    }

    fn defined(&self, symbol: &Elf64_Sym) -> Option<Function> {
        let is_function = symbol.st_info & 15 == STT_FUNC && symbol.st_shndx != 0;
        is_function
            .then(|| Function { address: self.bias.wrapping_add(symbol.st_value), size: symbol.st_size })
    }

    fn table<T>(&self, tag: u64) -> Option<*const T> {
        // SAFETY: the dynamic section ends in an entry of tag 0.
        let entries =
            (0..).map_while(|index| (!self.dynamic.is_null()).then(|| unsafe { *self.dynamic.add(index) }));
        let [_, address] = entries.take_while(|entry| entry[0] != 0).find(|entry| entry[0] == tag)?;
        // glibc adds the bias to these in place, unless the section is read-only, as the vDSO's is.
        Some(if address < self.bias { address + self.bias } else { address } as *const T)
    }
}

const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_INIT: u64 = 12;
const DT_GNU_HASH: u64 = 0x6fff_fef5;
const DT_VERSYM: u64 = 0x6fff_fff0;
const SHT_SYMTAB: u32 = 2;
const STT_FUNC: u8 = 2;

fn items<T: Copy>(image: &[u8], offset: u64, size: u64) -> Option<&[T]> {
    // SAFETY: this is only used for ELF structures, which any bytes are valid for.
    let (before, items, _) = unsafe { image.get(offset as usize..)?.get(..size as usize)?.align_to() };
    before.is_empty().then_some(items)
}
