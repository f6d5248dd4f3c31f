//! The page as one HTML document, which loads nothing from anywhere.

use std::io;

use crate::guard::secret;

pub struct Document {
    pub html: String,
    /// Its content security policy, which the HTML holds too.
    pub(crate) policy: String,
}

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/page.js"));
const STYLE: &str = include_str!(concat!(env!("OUT_DIR"), "/page.css"));

impl Document {
    /// For a webview, which talks to its editor and connects to nothing.
    pub fn embedded() -> io::Result<Self> {
        Self::connecting_to("'none'")
    }

    pub(crate) fn connecting_to(peer: &str) -> io::Result<Self> {
        let nonce = secret()?;
        let policy = format!(
            "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:; \
             connect-src {peer}; base-uri 'none'; form-action 'none'"
        );
        let html = format!(
            r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width">
<title>dlight</title>
<link rel="icon" href="data:image/svg+xml,{ICON}">
<style nonce="{nonce}">{STYLE}</style>
</head>
<body><script nonce="{nonce}">{SCRIPT}</script></body>
</html>
"#
        );
        Ok(Self { html, policy })
    }
}

const ICON: &str = "%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
    %3Cpath fill='%23e86' d='M1 11h14v4H1zM3 6h9v4H3zM5 1h4v4H5z'/%3E%3C/svg%3E";
