//! What the names that V8, Python and .NET give their code say.

#[derive(Debug, PartialEq)]
pub(super) enum Named<'a> {
    /// One of the runtime's own routines.
    Stub,
    JavaScript {
        function: &'a str,
        path: String,
        line: u32,
        column: u32,
    },
    Python {
        function: &'a str,
        path: &'a str,
    },
    Method {
        function: String,
        assembly: &'a str,
    },
    Other,
}

pub(super) fn parse(name: &str) -> Named<'_> {
    let stubs = ["Builtin:", "BytecodeHandler:", "Handler:", "Stub:", "stub ", "stub<"];
    let stub = stubs.iter().any(|start| name.starts_with(start)).then_some(Named::Stub);
    stub.or_else(|| python(name))
        .or_else(|| javascript(name))
        .or_else(|| method(name))
        .unwrap_or(Named::Other)
}

/// The path of a script, which for an ES module is given as a URL.
pub(super) fn script_path(script: &str) -> String {
    match script.strip_prefix("file://") {
        Some(url) => percent_encoding::percent_decode_str(url.split(['?', '#']).next().unwrap_or(url))
            .decode_utf8_lossy()
            .into(),
        None => script.to_owned(),
    }
}

fn python(name: &str) -> Option<Named<'_>> {
    let (function, path) = name.strip_prefix("py::")?.split_once(':')?;
    Some(Named::Python { function, path })
}

/// As in `JS:*name /path.js:4:14`, where the sign gives the tier.
fn javascript(name: &str) -> Option<Named<'_>> {
    let (kind, rest) = name.split_once(':')?;
    ["JS", "Eval", "Script", "Function", "LazyCompile", "InterpretedFunction"]
        .contains(&kind)
        .then_some(())?;
    let mut fields = rest.trim_start_matches(['~', '^', '+', '*', '\'']).rsplitn(3, ':');
    let (column, line, rest) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?, fields.next()?);
    // Both the name and the path may hold spaces.
    let space = [" file://", " /"].iter().find_map(|start| rest.find(start)).or_else(|| rest.rfind(' '))?;
    let function = match &rest[..space] {
        "" if (line, column) == (1, 1) => "(top level)",
        "" => "(anonymous)",
        function => function,
    };
    Some(Named::JavaScript { function, path: script_path(&rest[space + 1..]), line, column })
}

/// As in `instance void [Assembly] Space.Type::Method(int32)[Tier1]`.
fn method(name: &str) -> Option<Named<'_>> {
    let (before, after) = name.split_once("::")?;
    let (before, class) = before.rsplit_once("] ")?;
    let (assembly, method) = (before.rsplit_once('[')?.1, after.split_once('(')?.0);
    Some(Named::Method { function: format!("{class}.{method}"), assembly })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_paths_may_hold_spaces_and_colons() {
        let script =
            |function, path: &str, line| Named::JavaScript { function, path: path.into(), line, column: 1 };
        assert_eq!(parse("JS:*get size /my work/a:b.js:4:1"), script("get size", "/my work/a:b.js", 4));
        assert_eq!(parse("JS:~ file:///my%20work/a.mjs?v=2:1:1"), script("(top level)", "/my work/a.mjs", 1));
        assert_eq!(parse("JS:^ node:fs:7:1"), script("(anonymous)", "node:fs", 7));
        assert_eq!(
            parse("py::A.f:/my work/a:b.py"),
            Named::Python { function: "A.f", path: "/my work/a:b.py" }
        );
        assert_eq!(parse("RegExp:a::b"), Named::Other);
    }

    #[test]
    fn every_tier_of_a_method_has_one_name() {
        for tier in ["QuickJitted", "OptimizedTier1OSR"] {
            let name = format!(
                "instance class [System.Runtime]System.String[] [app] N.List`1[T]::Get(int32[] )[{tier}]"
            );
            assert_eq!(parse(&name), Named::Method { function: "N.List`1[T].Get".into(), assembly: "app" });
        }
    }
}
