//! A bad dlet is refused with its place and cause.

use dlight_dlet::{MAX_EXPRESSION_BYTES, MAX_NESTING};
use expect_test::expect;

use crate::{compile, with_field};

const GOOD: &str = r#"name = "t"
option.rate.default = 0

[[probe]]
source = "thread-states"
rate = "rate"
fields = { state = "state", duration = "duration" }
when = "state != \"sleep\" && duration > 1ms"

[[metric]]
name = "busy"
unit = "ns"
value = "duration"

[lane]
color-by = "state"
"#;

#[test]
fn a_bad_expression_is_pointed_at() {
    let expressions = [
        "1 + duraton",
        "bytes +",
        "(1 + 2",
        "fd = 1",
        "fd > 1 and fd < 5",
        "5 ms",
        "5MS",
        "1.5",
        "9223372036854775808",
        "path == 'é' && é",
        "path == 'a",
        "mni(1, 2)",
        "min(1)",
        "duration > 4KiB",
        "path < 'a'",
        "1 < fd < 3",
        "!fd",
        "fd ? 1 : 2",
        "true ? path : 0",
        "fd ~ '*'",
        "path ~ error",
        "fd +\n  \u{9b}",
    ];
    let error = |expression| compile(&with_field("io-calls", expression), &[]).unwrap_err() + "\n";
    expect![[r#"
        t.toml:5:5: unknown name `duraton` (did you mean `duration`?); known here: operation, path, fd, read, written, bytes, offset, error, duration, calls, class
        t.toml:6:1: expected a value, but the expression ends
        t.toml:6:1: expected `)`, but the expression ends
        t.toml:5:4: expected an operator, but found `=`; to compare, write `==`
        t.toml:5:8: expected an operator, but found `and`; write `&&`
        t.toml:5:3: expected an operator, but found `ms`; a unit follows its number with no space
        t.toml:5:1: unknown unit `MS` (did you mean `ms`?); known here: ns, us, µs, ms, s, B, KB, MB, GB, KiB, MiB, GiB
        t.toml:5:1: numbers are whole; a fraction needs a unit that makes it so, as in 1.5ms
        t.toml:5:1: this number is larger than 9223372036854775807
        t.toml:5:16: unknown name `é`; known here: operation, path, fd, read, written, bytes, offset, error, duration, calls, class
        t.toml:5:9: this text has no closing quote
        t.toml:5:1: unknown function `mni` (did you mean `min`?); known here: abs, max, min, int, str, word, cxx_type, field
        t.toml:5:6: expected `,`, but found `)`
        t.toml:5:10: `>` cannot take a time and a size
        t.toml:5:6: `<` cannot take a text and a text
        t.toml:5:8: `<` cannot take a flag and a number
        t.toml:5:1: `!` needs a flag, but this is a number
        t.toml:5:1: a condition must be a flag, but this is a number
        t.toml:5:15: one outcome is a text, but the other is a number
        t.toml:5:1: the left side of `~` must be a text, but this is a number
        t.toml:5:8: a pattern must be a text in quotes, or an option that holds one
        t.toml:6:3: expected a value, but found ` `
    "#]].assert_eq(&expressions.map(error).concat());
}

#[test]
fn a_bad_probe_on_a_place_is_pointed_at() {
    let reads: Vec<_> = (0..9).map(|offset| format!("word(arg0 + {offset})")).collect();
    let probes = [
        ("function = ''", "1"),
        ("function = 'f'\nusdt = 'g'", "1"),
        ("syscall = 'read'\nmodule = 'libc*'", "1"),
        ("function = 'f'", "arg6"),
        ("function = 'f'", "str(arg0) + 1"),
        ("function = 'f'", "word(arg0 * 2)"),
        ("function = 'f'", "word(duration)"),
        ("function = 'f'", "field(pid)"),
        ("function = 'f'", &reads.join(" + ")),
        ("usdt = 'g'", "retval"),
        ("method = 'a.B.c'", "word(arg0)"),
        ("syscall = 'read'", "str(arg1, retval) == 'x'"),
        ("tracepoint = 'a:b'", "word(8)"),
        ("source = 'io-calls'", "word(fd)"),
    ];
    let error = |(probe, value): (&str, &str)| {
        let text = format!("name = 't'\n[[probe]]\n{probe}\n[[metric]]\nname = 'm'\nvalue = \"{value}\"");
        compile(&text, &[]).unwrap_err() + "\n"
    };
    expect![[r#"
        t.toml:3:12: this is empty; give a name, or a pattern with `*`
        t.toml:4:8: this probe has a `function` already; start another [[probe]]
        t.toml:4:10: a `syscall` probe has no `module`
        t.toml:6:10: unknown name `arg6` (did you mean `arg0`?); known here: function, arg0, arg1, arg2, arg3, arg4, arg5, retval, duration, returned
        t.toml:6:20: `+` cannot take a text and a number
        t.toml:6:20: this must be an argument, `retval` or a `word`, plus or minus a number
        t.toml:6:15: this must be an argument, `retval` or a `word`, plus or minus a number
        t.toml:6:16: only a `tracepoint` probe has `field`
        t.toml:6:156: a probe may read at most 8 different things
        t.toml:6:10: unknown name `retval`; known here: usdt, arg0, arg1, arg2, arg3, arg4, arg5
        t.toml:6:15: a Java method's probe cannot read memory
        t.toml:6:14: a system call's memory is read as it starts, when there is no `retval` yet
        t.toml:6:15: a tracepoint has only its own fields, as in field(next_pid) or str(next_comm)
        t.toml:6:15: only a probe on a function, USDT probe or system call reads memory
    "#]].assert_eq(&probes.map(error).concat());
}

#[test]
fn a_bad_file_is_pointed_at() {
    let second = |probe| format!("[[probe]]\n{probe}\n[[metric]]");
    let changes = [
        ("name = \"t\"", ""),
        ("name = \"t\"", "name = \"a.b\""),
        ("name = \"t\"", "name = \"t"),
        ("default = 0", "default = \"*.log\""),
        ("default = 0", "default = 0.5"),
        ("default = 0", "default = 20001"),
        ("source = \"thread-states\"", ""),
        ("source = \"thread-states\"", "function = \"sqlite3_exec\""),
        ("thread-states", "thread_state"),
        ("thread-states", "lock-waits"),
        ("rate = \"rate\"", "period = 1"),
        ("rate = \"rate\"", "counter = 'cycles'"),
        ("when =", "wen ="),
        ("sleep", "Sleep"),
        ("duration > 1ms", "duration > 1kb"),
        ("state != \\\"sleep\\\" && duration > 1ms", "duration"),
        ("duration = \"duration\"", "duration = \"duration / 2\""),
        ("state = ", "time = "),
        ("[[metric]]", &second("source = 'allocations'")),
        ("[[metric]]", &second("source = 'io-calls'\nfields.state = 'fd'")),
        ("unit = \"ns\"", "unit = \"ms\""),
        ("unit = \"ns\"", "unit = \"bytes\""),
        ("value = \"duration\"", "value = \"state\""),
        ("value = \"duration\"", "value = 1\nover = \"peak\""),
        ("[lane]", "[[metric]]\nname = 'busy'\nunit = 'count'\nvalue = 1\n[lane]"),
        ("color-by = \"state\"", "color-by = \"State\""),
        ("color-by = \"state\"", "height = \"bussy\""),
        ("color-by = \"state\"", "picture = \"level\""),
    ];
    compile(GOOD, &[]).unwrap();
    let error = |(old, new)| compile(&GOOD.replace(old, new), &[]).unwrap_err() + "\n";
    expect![[r#"
        t.toml:1:1: missing key `name`
        t.toml:1:8: `a.b` cannot be a name: use a letter, then letters, digits, `-` and `_`
        t.toml:1:10: invalid basic string, expected `"`
        t.toml:2:24: expected a value, but found `*` (a text needs quotes of its own: default = "'text'")
        t.toml:2:23: expected an expression in quotes, not a TOML float (a text needs quotes of its own: default = "'text'")
        t.toml:6:8: a rate is a number from 1 to 20000 a second, or 0 for automatic
        t.toml:4:1: this probe has no source; name a `function`, `usdt`, `method`, `syscall`, `tracepoint` or `counter`, or give `source` one of: cpu-samples, thread-states, io-calls, allocations, lock-waits, memory-accesses, kernel-samples, system-calls, java-objects, function-calls, executed-code
        t.toml:6:8: a `function` probe has no `rate`
        t.toml:5:10: unknown source `thread_state` (did you mean `thread-states`?); known here: cpu-samples, thread-states, io-calls, allocations, lock-waits, memory-accesses, kernel-samples, system-calls, java-objects, function-calls, executed-code
        t.toml:6:8: a `lock-waits` probe has no `rate`
        t.toml:6:10: a `thread-states` probe has no `period`
        t.toml:6:11: a `thread-states` probe has no `counter`
        t.toml:8:1: unknown key `wen` (did you mean `when`?); known here: source, counter, rate, period, fields, when, function, module, usdt, method, syscall, tracepoint, libraries, edges
        t.toml:8:15: unknown value `Sleep` (did you mean `sleep`?); known here: running, cpu-wait, sleep, lock, io-wait, idle
        t.toml:8:42: unknown unit `kb` (did you mean `KB`?); known here: ns, us, µs, ms, s, B, KB, MB, GB, KiB, MiB, GiB
        t.toml:8:9: `when` must be a flag, but this is a time
        t.toml:8:31: `duration` has two meanings here; rename the field or option of that name
        t.toml:7:12: every event has `time` already; choose another name
        t.toml:10:1: `allocations` and `thread-states` yield events of different shapes; put them in separate dlets
        t.toml:12:8: `state` is a number here, but a text in an earlier probe
        t.toml:12:8: unknown value `ms` (did you mean `ns`?); known here: ns, bytes, count
        t.toml:13:10: the unit calls for a size, but this is a time
        t.toml:13:10: a metric adds up numbers, but this is a text
        t.toml:14:8: `over` is for events that start and are later ended, such as `allocations`
        t.toml:16:8: there is already a metric `busy`
        t.toml:16:12: unknown field `State` (did you mean `state`?); known here: state, duration
        t.toml:16:10: unknown metric `bussy` (did you mean `busy`?); known here: busy
        t.toml:16:11: `level` needs events that stay live, such as `allocations`
    "#]].assert_eq(&changes.map(error).concat());
}

#[test]
fn a_bad_setting_is_blamed_rather_than_the_file() {
    let settings = ["t.rat=1", "t.rate=fast", "t.rate=1ms", "t.rate=20001", "t.rate=-1", "t.rate="];
    expect![[r#"
        cannot set `t.rat=1`: unknown option `rat` (did you mean `rate`?); known here: rate
        cannot set `t.rate=fast`: the option takes a number: unknown name `fast`; known here: none
        cannot set `t.rate=1ms`: the option takes a number, but this is a time
        cannot set `t.rate=20001`: a rate is a number from 1 to 20000 a second, or 0 for automatic
        cannot set `t.rate=-1`: a rate is a number from 1 to 20000 a second, or 0 for automatic
        cannot set `t.rate=`: the option takes a number: expected a value, but the expression ends
    "#]]
    .assert_eq(&settings.map(|setting| compile(GOOD, &[setting]).unwrap_err() + "\n").concat());
}

#[test]
fn line_endings_do_not_move_an_error() {
    let bad = with_field("io-calls", "fd +\n  fd +\n  nothing");
    let error = compile(&bad, &[]).unwrap_err();
    assert!(error.starts_with("t.toml:7:3: unknown name"), "{error}");
    assert_eq!(compile(&bad.replace('\n', "\r\n"), &[]).unwrap_err(), error);
}

#[test]
fn expressions_are_taken_up_to_each_limit_and_refused_past_it() {
    let outcome = |expression: String| compile(&with_field("io-calls", &expression), &[]).map(drop);
    let nested = |depth| outcome("(".repeat(depth) + "1" + &")".repeat(depth));
    assert_eq!(nested(MAX_NESTING), Ok(()));
    assert!(nested(MAX_NESTING + 1).unwrap_err().contains("nest at most 32 deep"));
    // The line's end is part of the expression.
    let long = |bytes: usize| outcome(format!("{:1$}", 1, bytes - 1));
    assert_eq!(long(MAX_EXPRESSION_BYTES), Ok(()));
    assert!(long(MAX_EXPRESSION_BYTES + 1).unwrap_err().contains("at most 1024 bytes"));
    let sum = |steps: usize| outcome("1".to_owned() + &"+1".repeat(steps - 1));
    assert_eq!(sum(256), Ok(()));
    assert!(sum(257).unwrap_err().contains("at most 256 steps"));
    assert!(sum(512).unwrap_err().contains("at most 256 steps"));
}
