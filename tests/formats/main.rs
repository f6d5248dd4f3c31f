//! `dlight import` and `dlight export`, held against the tools that write and read each format.

mod bad_input;
mod exports;
mod imports;
mod limits;
mod project;
