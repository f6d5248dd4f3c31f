//! Writes the protocol's types where the page's type check looks for them.

fn main() -> Result<(), ts_rs::ExportError> {
    dlight_web::export_types(concat!(env!("CARGO_MANIFEST_DIR"), "/page/generated").as_ref())
}
