use super::*;

/// Each line that has a mark ends with `<ROLE CASE>`.
fn check(file: &str, text: &str) {
    let expected = (0..)
        .zip(text.lines())
        .filter_map(|(line, text)| Some((line, text.strip_suffix('>')?.rsplit_once(" <")?.1.to_owned())));
    let expected: Vec<_> = expected.collect();
    for text in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let found = of_text(Path::new(file), &text).into_iter().map(|mark| {
            (mark.line, format!("{:?} {}", mark.role, mark.case.unwrap_or_default()).trim().to_owned())
        });
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
    for end in (0..text.len()).filter(|&end| text.is_char_boundary(end)) {
        assert!(of_text(Path::new(file), &text[..end]).len() <= expected.len() + 1);
    }
}

#[test]
fn rust_tests_are_named_by_their_modules() {
    check(
        "a.rs",
        r##"/* /* fn main() {} */ #[test] fn no() {} */
const TEXT: &str = r#"" #[test] fn quoted() {"#;
fn brace<'a>(_: &'a str) -> [char; 3] { ['{', '\'', 'é'] }
impl A { fn main() {} }
#[tokio::main]
async fn main() { // <Main>
    c.bench_function("fib 20", |b| b.iter(|| 1)); // <Benchmark fib 20>
}
#[cfg(test)]
mod tests {
    fn plain() {}
    mod inner {
        #[tokio::test(flavor = "multi_thread")]
        #[ignore]
        pub async fn deep() {} // <Test tests::inner::deep>
    }
    #[bench]
    fn quick(b: &mut Bencher) {} // <Benchmark tests::quick>
}
"##,
    );
}

#[test]
fn go_has_tests_only_in_test_files() {
    check("main.go", "package main\nfunc TestA(t T) {}\nfunc (a A) main() {}\nfunc main() {} // <Main>\n");
    check(
        "a_test.go",
        "package a\nvar s = `\nfunc TestRaw(t T) {}`\nfunc TestMain(m M) {}\nfunc Testify() {}\n\
         func Test_a(t T) {} // <Test Test_a>\nfunc BenchmarkB(b B) {} // <Benchmark BenchmarkB>\n",
    );
}

#[test]
fn java_methods_are_named_by_their_classes() {
    check(
        "App.java",
        r#"package a.b;
@RunWith(Other.class)
public class App {
    String text = """
        void main() { " """;
    public static void main(String[] args) { main(null); } // <Main>
    @org.junit.Test @ValueSource(ints = {1, 2})
    void adds(int n) {} // <Test App.adds>
    void plain() {}
    static class Inner {
        @Benchmark public int hash() { return 1; } // <Benchmark App$Inner.hash>
        static void main(String... args) {} // <Main App$Inner.main>
    }
}
"#,
    );
}

#[test]
fn a_c_prototype_or_macro_definition_is_no_start() {
    check(
        "a.cpp",
        r#"int main(void);
#define TEST(a, b) { }
auto text = R"x(int main() { )" )x"; long n = 1'000;
int
main(int argc, char **argv) // <Main>
{ return main(0, 0); }
TEST_F(Suite, Adds) {} // <Test Suite.Adds>
TEST_CASE("sorts, twice", "[tag]") {} // <Test sorts, twice>
BENCHMARK(BM_Sort)->Arg(8); // <Benchmark BM_Sort>
"#,
    );
}

#[test]
fn python_tests_are_named_as_pytest_does() {
    check(
        "test_a.py",
        r#""""
def test_quoted():
"""
def test_a(): # <Test test_a>
    def test_local(): pass
class TestB(Base):
    async def test_b(self): pass # <Test TestB::test_b>
if __name__ == '__main__': # <Main>
"#,
    );
}
